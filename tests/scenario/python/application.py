"""An application whose build leaves open all that real ones do."""
import asyncio
import atexit
import gzip
import importlib.util
import logging
import logging.handlers
import os
import tempfile
from pathlib import Path

import django
import sqlalchemy
from django.conf import settings
from django.db import connection, models
from sqlalchemy import Column, ForeignKey, Integer, orm, text

import brood

server = brood.setting("postgres")

settings.configure(DATABASES={"default": {
    "ENGINE": "django.db.backends.postgresql", "HOST": server, "NAME": "postgres",
    "USER": "postgres", "CONN_MAX_AGE": 600}})
django.setup()


class Part(models.Model):
    kit_id = models.IntegerField()

    class Meta:
        app_label = "shop"
        db_table = "part"


with connection.cursor() as cursor:
    cursor.execute("""
        DROP TABLE IF EXISTS part, kit;
        CREATE TABLE kit AS SELECT 1 AS id;
        CREATE TABLE part AS SELECT generate_series(1, 1000) AS id, 1 AS kit_id""")
assert Part.objects.count() == 1000

Base = orm.declarative_base()


class Piece(Base):
    __tablename__ = "part"
    id = Column(Integer, primary_key=True)
    kit_id = Column(ForeignKey("kit.id"))


class Kit(Base):
    __tablename__ = "kit"
    id = Column(Integer, primary_key=True)
    pieces = orm.relationship(Piece)


driver = "psycopg" if importlib.util.find_spec("psycopg") else "psycopg2"
engine = sqlalchemy.create_engine(f"postgresql+{driver}://postgres@/postgres?host={server}")
session = orm.Session(engine)
kit = session.get(Kit, 1)
held = engine.connect()
held.execute(text("SELECT 1"))
with engine.connect() as pooled:
    pooled.execute(text("SELECT 1"))
in_memory = sqlalchemy.create_engine("sqlite://").connect()
in_memory.execute(text("CREATE TABLE answer AS SELECT 42"))

loop = asyncio.new_event_loop()
loop.run_until_complete(loop.run_in_executor(None, os.getpid))
if hasattr(Part.objects, "acount"):
    loop.run_until_complete(Part.objects.acount())

journal = open("journal", "a")
journal.write("built\n")
audit = logging.getLogger("audit")
audit.addHandler(logging.handlers.MemoryHandler(100, target=logging.FileHandler("audit")))
audit.warning("built")

scratch = tempfile.TemporaryDirectory(dir=".")
Path(scratch.name, "model").write_text("weights")
own_files = []


@brood.job
def query(number: int):
    statement = text("SELECT id FROM part WHERE id = :id").bindparams(id=number)
    with engine.connect() as fresh:
        answers = [each.execute(statement).scalar() for each in (fresh, held, session)]
    return [Part.objects.get(id=number).id, *answers, len(kit.pieces),
            in_memory.execute(text("SELECT * FROM answer")).scalar()]


@brood.job
async def wait(number: int):
    assert asyncio.get_running_loop() is loop
    return await asyncio.to_thread(int, number)


@brood.job
def record(number: int):
    journal.write(f"{number}\n")
    audit.warning("%d", number)
    own_files.append(gzip.open(f"own-{number}.gz", "wt"))
    own_files[-1].write(str(number))
    atexit.register(Path(f"delivered-{number}").write_text, str(number))
    return Path(scratch.name, "model").read_text()


@brood.job
def lose_connection():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_terminate_backend(pg_backend_pid())")


@brood.job
async def lose_connection_in_async():
    from asgiref.sync import sync_to_async
    await sync_to_async(lose_connection)()


@brood.job
async def count_in_async():
    from asgiref.sync import sync_to_async
    return await sync_to_async(Part.objects.count)()
