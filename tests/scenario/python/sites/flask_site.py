"""A Flask application as its tutorial has them, with nothing of brood in it."""
import hashlib
from wsgiref.validate import validator

import flask


def create_app(greeting):
    app = flask.Flask(__name__)
    app.secret_key = "not a secret"

    @app.get("/")
    def index():
        return flask.render_template_string("<p>{{ a }}, {{ b }}</p>", a=greeting,
                                            b=flask.request.args.get("name"))

    @app.route("/about/<path:rest>", methods=["GET", "PUT"])
    def about(rest):
        request = flask.request
        return {"rest": rest, "url": request.url, "client": request.remote_addr,
                "cookies": request.cookies, "json": request.get_json(silent=True)}

    @app.get("/folder/")
    def folder():
        response = flask.make_response("", 204)
        response.set_cookie("a", "1")
        response.set_cookie("b", "caf\xe9", httponly=True)
        return response

    @app.post("/upload")
    def upload():
        file = flask.request.files["file"]
        return [file.filename, hashlib.sha256(file.read()).hexdigest(), flask.request.form["note"]]

    @app.get("/download")
    def download():
        return flask.send_file("data.bin")

    @app.get("/rows")
    def rows():
        lines = (f"{i},{flask.request.path}\n" for i in range(500))
        return flask.Response(flask.stream_with_context(lines), mimetype="text/csv")

    @app.get("/fail")
    def fail():
        raise LookupError

    return app


def create_validated_app(greeting):
    return validator(create_app(greeting))
