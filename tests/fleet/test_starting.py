"""Whatever keeps a process from starting is said in one sentence, which holds no secret."""

import pytest

from support.backing import backing, free_port
from support.registry import User

PASSWORD = "hunter2hunter2"


@pytest.fixture
def operator(tmp_path):
    return User(tmp_path, DATA=tmp_path / "data")


@pytest.fixture(scope="module")
def migrated(tmp_path_factory):
    place = backing().new_place()
    User(tmp_path_factory.mktemp("migrated"))("admin", "migrate", **place)
    return place | {"BROKER_URL": f"redis://:{PASSWORD}@127.0.0.1:{free_port()}/0"}


def assert_one_sentence(result, words):
    assert result.stderr.count("\n") == 1, result.stderr
    assert words in result.stderr
    assert PASSWORD not in result.text


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "A fleet needs SKILLBOUND_DATABASE_URL, SKILLBOUND_BROKER_URL, SKILLBOUND_BLOBS"),
        ({"DATABASE_URL": f"mysql://me:{PASSWORD}@127.0.0.1/db"}, "must look like postgresql://"),
        ({"BROKER_URL": f"redis://:{PASSWORD}@127.0.0.1:port"}, "must look like redis://"),
        ({"BLOBS": "gs://bucket"}, "s3://BUCKET"),
        ({"BLOBS": "s3://bucket", "S3_SECRET_KEY": PASSWORD}, "Set both"),
        ({"DATABASE_URL_FILE": "absent"}, "cannot be read"),
        ({"DATABASE_URL_FILE": "absent", "DATABASE_URL": PASSWORD}, "are both set"),
        ({"WORKER_THREADS": "1"}, "at least 2"),
    ],
)
def test_malformed_setting_is_named(operator, settings, words):
    assert_one_sentence(operator("worker", expect=1, **settings), words)


@pytest.mark.parametrize(
    ("command", "change", "code", "words"),
    [
        ("web", {}, 5, "The broker of SKILLBOUND_BROKER_URL cannot be used"),
        ("worker", {"DATABASE_PASSWORD": PASSWORD}, 5, "password authentication failed"),
        ("scheduler", {"BLOBS": "s3://skillbound/elsewhere"}, 1, "not the one that this database was set up with"),
        ("worker", {"S3_SECRET_KEY_FILE": None, "S3_SECRET_KEY": PASSWORD}, 5, "S3 store refused a request"),
    ],
)
def test_backend_that_cannot_be_used_is_named(operator, migrated, command, change, code, words):
    port = ["--port", 0] if command == "web" else []
    assert_one_sentence(operator(command, *port, expect=code, **(migrated | change)), words)


def test_database_must_be_migrated_and_in_utf8(operator, migrated):
    empty = migrated | {"DATABASE_URL": backing().postgres.new_database()}
    assert_one_sentence(operator("worker", expect=1, **empty), "run `skillbound admin migrate`")
    assert_one_sentence(operator("admin", "migrate", expect=1, **empty), "another registry's blobs")
    latin = migrated | {"DATABASE_URL": backing().postgres.new_database(options="TEMPLATE template0 ENCODING LATIN1")}
    assert_one_sentence(operator("admin", "migrate", expect=1, **latin), "create it with ENCODING 'UTF8'")


def test_only_the_first_migration_makes_an_admin_token(operator):
    place = backing().new_place()
    assert operator("admin", "migrate", "--json", **place).json["admin_token"].startswith("sbd_")
    assert operator("admin", "migrate", "--json", **place).json["admin_token"] is None


def test_serve_whose_worker_process_cannot_start_announces_nothing(operator):
    result = operator("serve", "--port", 0, expect=1, JOB_MEMORY_MIB="plenty")
    assert_one_sentence(result, "SKILLBOUND_JOB_MEMORY_MIB must be a number")
    assert result.stdout == ""


def test_serve_with_a_damaged_database_says_so(operator, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/registry.db").write_bytes(b"not a database" * 100)
    assert_one_sentence(operator("serve", "--port", 0, expect=5), "file is not a database")
