"""A Flask application with one JSON route."""
from flask import Flask, request

application = Flask(__name__)


@application.get("/")
def greet():
    return {"greeting": "Hello", "name": request.args["name"]}
