"""Sends one job with redis-py: client.py SOCKET JOB [ARG...]"""
import json
import sys

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry


def main(path: str, *job: str) -> None:
    # Newer releases would give up waiting after 5 seconds, and send the job again.
    client = redis.Redis(unix_socket_path=path, decode_responses=True,
                         retry=Retry(NoBackoff(), 0), socket_timeout=None)
    try:
        print(json.dumps(client.execute_command(*job)))
    except redis.RedisError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
