"""Jobs on the parts of the standard library that deal with the system."""
import asyncio
import concurrent.futures
import math
import multiprocessing
import os
import socket
import sqlite3
import ssl
import subprocess
import sys

import brood

database = sqlite3.connect("shop.db")
database.executescript("CREATE TABLE IF NOT EXISTS stock AS SELECT 'nails' AS item, 7 AS count")
server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
server.load_cert_chain("key.pem")
client = ssl.create_default_context(cafile="key.pem")
ssl.RAND_bytes(8)


def square(number):
    return number * number


@brood.job
def in_processes(method):
    with multiprocessing.get_context(method).Pool(1) as pool:
        return pool.map(square if method == "fork" else math.isqrt, [4, 9])


for method in "fork", "forkserver", "spawn":
    in_processes(method)


@brood.job
def in_executor():
    with concurrent.futures.ProcessPoolExecutor(1) as executor:
        return executor.submit(math.isqrt, 16).result()


@brood.job
def stock(item):
    return database.execute("SELECT count FROM stock WHERE item = ?", [item]).fetchone()


@brood.job
def over_tls(message: bytes):
    near, far = socket.socketpair()
    with concurrent.futures.ThreadPoolExecutor() as threads:
        accepted = threads.submit(server.wrap_socket, far, server_side=True)
        with client.wrap_socket(near, server_hostname="localhost") as sender:
            with accepted.result() as receiver:
                sender.sendall(message)
                return receiver.recv(100)


@brood.job
def secret():
    return ssl.RAND_bytes(8).hex()


@brood.job
def shell(command):
    result = subprocess.run(command, shell=True, capture_output=True)
    return result.returncode, result.stdout


@brood.job
async def shell_in_async(command):
    process = await asyncio.create_subprocess_shell(command, stdout=subprocess.PIPE)
    output, _ = await process.communicate()
    return process.returncode, output


@brood.job
def fork(ending):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if ending == "exit":
        sys.exit(5)
    return 1 / (ending == "return")
