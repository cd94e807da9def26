"""GET /?KEY looks the key up."""
import os

VALUES = {str(key): b"value-%d" % key
          for key in range(10000000, 10000000 + int(os.environ["KEYS"]))}


def application(request, start_response):
    body = VALUES[request["QUERY_STRING"]]
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
