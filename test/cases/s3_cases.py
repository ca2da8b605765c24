"""S3, on a real server. A listing must find what the same path finds in a copy on disk."""

import os
import re
import sqlite3
import subprocess
import unittest
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
from http_server import Answer, answer_from, make_certificate
from remote_cases import DATA, Case, encode, in_turn, numbers, s3_error, stored, total
from s3_server import KEY_ID, SECRET, S3Server, isolate

import parquet_gpu

PROGRAM = os.environ.get("PQ_TEST_S3_SERVER", "")
AWS_URL = os.environ.get("PQ_TEST_AWS_URL", "")
ODD_NAMES = [
    "a b",
    "a+b",
    "é日本",
    "100%",
    "a%20b",
    "q?",
    "x[1]",
    "x1",
    "<&>'",
    "a#b",
    "{a,b}",
    "~=;,@",
]
DAYS = [f"days/y={y}/d={d}/{part}" for y in (1, 2, 3) for d in ("a", "b", "c") for part in "pq"]
FILES = [
    *(f"odd/{name}" for name in ODD_NAMES),
    *(f"odd folders/{name}/f" for name in ODD_NAMES),
    *DAYS,
    *(
        "mix/a.parquet",
        "mix/b.pq",
        "mix/_SUCCESS",
        "mix/.a.crc",
        "mix/c._COPYING_",
        "mix/_tmp/a.parquet",
    ),
    *(
        "mix/u/_k=1/a.parquet",
        "mix/s/a.parquet",
        "mix/s/t/b.parquet",
        "mix/metadata/m.parquet",
        "mixed",
    ),
    *("types/k=1/f", "types/k=2/f", "types/k=x/f", "uneven/k=1/f", "uneven/z/k=x/f"),
    *("left/k=2/f", "left/k=10/f", "left/k=tmp/_SUCCESS"),
    *("twice/k=1/k=2/f", "twice/k=2/k=1/f", "stray/k=1/f", "stray/k=2/k=1/f"),
    *(
        "lake/delta/k=1/f",
        "lake/delta/_delta_log/0.json",
        "lake/ice/data/f",
        "lake/ice/metadata/v1.metadata.json",
    ),
    *("lake/plain/f", "many/0", "many/z"),
]


def one_row(name):
    return encode(pa.table({"v": [name], "l": [[name, "x"]]}))


@unittest.skipUnless(os.path.exists(PROGRAM), "SeaweedFS has not been fetched")
class Bucket(Case):
    @classmethod
    def setUpClass(cls):
        cls.s3 = S3Server(PROGRAM)
        cls.addClassCleanup(cls.s3.close)
        for name in FILES:
            Path("disk", name).parent.mkdir(parents=True, exist_ok=True)
            Path("disk", name).write_bytes(one_row(name))
        cls.s3.put({f"private/{name}": one_row(name) for name in FILES})
        cls.s3.put({f"private/many/_{i}": b"" for i in range(1000)})
        cls.s3.put({"private/n": stored(), "public/n": stored(), "private/empty": b""})

    def setUp(self):
        super().setUp()
        self.server.upstream = self.s3.port

    def outcome(self, sql, base, db):
        try:
            return repr(self.rows(sql.replace("@/", base), db)).replace(base, "@/")
        except sqlite3.Error as error:
            return str(error).replace(os.path.abspath(base) + "/", base).replace(base, "@/")

    def assert_as_on_disk(self, sql, db=None):
        os.environ["AWS_ENDPOINT_URL"] = self.s3.url
        found = self.outcome(sql, "s3://private/", db)
        self.assertEqual(found, self.outcome(sql, "disk/", db))
        return found

    def listed(self):
        return [request.prefix for request in self.server.requests if request.prefix is not None]

    def test_paths(self):
        for path in [
            *(
                "odd",
                "odd/",
                "odd folders/",
                "odd/a*",
                "odd/é*",
                "odd/x[0-9]",
                "odd/*+*",
                "odd folders/x[1]/*",
            ),
            *(f"{folder}/{name}" for folder in ("odd", "odd folders") for name in ODD_NAMES),
            *(
                "mix",
                "mix*",
                "mix/*",
                "mix/**",
                "mix/**/*.parquet",
                "mix/*/",
                "mix/*/*/*",
                "mix/**/t/**",
                "mix/_*",
            ),
            *(
                "mix/*.{pq,x}",
                "mix/{s,a.parquet,s/t}",
                "mix/_tmp",
                "mix/*_COPYING_",
                "mix/*.z",
                "m?x/s/a.parquet",
            ),
            *("days", "days/y=2", "days/*/d=b/p", "days/y=[13]/", "types", "uneven", "twice"),
        ]:
            with self.subTest(path):
                quoted = path.replace("'", "''")
                found = self.assert_as_on_disk(f"SELECT rowid, _file, * FROM '@/{quoted}'")
                self.assertEqual(found.startswith("[("), path not in ("mix/*.z", "mix/*_COPYING_"))

    def test_more_than_a_page(self):
        self.assertEqual(
            self.rows("SELECT v FROM 's3://private/many/'"), [("many/0",), ("many/z",)]
        )
        self.assertTrue(
            any("continuation-token" in request.query for request in self.server.requests)
        )

    def test_table_logs(self):
        for path in (
            "lake",
            "lake/delta",
            "lake/delta/k=1/",
            "lake/delta/k=1/f",
            "lake/d*/*/*",
            "lake/ice",
            "lake/ice/data",
            "lake/i*/data/*",
        ):
            with self.subTest(path):
                self.assertRegex(
                    self.error(f"SELECT v FROM 's3://private/{path}'"),
                    "s3://private/lake/(delta/ is a Delta|ice/ is an Iceberg) table",
                )
        for sql in (
            "'@/lake/p*/*'",
            "'@/lake/*/f'",
            "parquet_gpu('@/lake/delta', 'table_log=ignore')",
        ):
            self.assertRegex(self.assert_as_on_disk(f"SELECT v FROM {sql}"), r"^\[\('lake")

    def test_folders_that_are_ruled_out_are_not_listed(self):
        for db in (self.db, self.plain()):
            self.server.requests.clear()
            db.execute("CREATE VIRTUAL TABLE temp.t USING parquet_gpu('s3://private/days/')")
            self.assertEqual(
                [prefix for prefix in self.listed() if "d=" in prefix], ["days/y=1/d=a/"]
            )
            for where, names, prefixes in [
                ("y = 2 AND d = 'c'", DAYS[10:12], ["", "y=2/", "y=2/d=c/"]),
                ("y > 2", DAYS[12:], ["", "y=3/"]),
                ("y > 2 ORDER BY v", DAYS[12:], ["", "y=3/"]),
                ("y = 4", [], [""]),
            ]:
                self.server.requests.clear()
                self.assertEqual(
                    self.rows(f"SELECT v FROM t WHERE {where}", db), [(name,) for name in names]
                )
                self.assertEqual(self.listed(), [f"days/{prefix}" for prefix in prefixes])

    def test_ruled_out_folders_change_no_answer(self):
        for db in (self.db, self.plain()):
            for sql in [
                "SELECT rowid, v FROM '@/days' WHERE y = 3",
                "SELECT v FROM '@/days' WHERE y = 1 OR y = 3 AND d = 'b'",
                "SELECT DISTINCT d, _file FROM '@/days' WHERE y = 2",
                "SELECT v, _file FROM '@/days' WHERE d = 'b' ORDER BY v DESC LIMIT 3",
                "SELECT a.v, b.v FROM '@/days' a JOIN '@/days/' b"
                " ON b.y = a.y + 1 AND b.d = a.d WHERE a.d = 'c' ORDER BY 1, 2",
                "SELECT (SELECT count(v) FROM '@/days' WHERE y = 1),"
                " (SELECT count(v) FROM '@/days')",
                "SELECT v FROM parquet_gpu('@/days', 'shard=2/5') WHERE y = 2",
                "SELECT e.value, f.value FROM '@/days' t, json_each(t.l) e, json_each(t.l) f"
                " WHERE y = 3",
                "SELECT v FROM '@/twice' WHERE k = 1",
                "SELECT k FROM '@/left' WHERE k > 9",
                "SELECT k FROM '@/left/*/f' WHERE k > 9",
                "SELECT v FROM '@/uneven' WHERE k = 'x'",
            ]:
                with self.subTest(sql):
                    self.assertRegex(self.assert_as_on_disk(sql, db), r"^\[\(")

    def test_a_key_that_comes_twice_in_a_later_partition(self):
        with self.assertRaisesRegex(sqlite3.Error, "stray/k=2/k=1/f: a partition key comes twice"):
            self.rows("SELECT k FROM 's3://private/stray'")
        sql = "SELECT v FROM parquet_gpu('s3://private/stray', 'union_by_name=yes') WHERE k = 1"
        self.assertEqual(self.rows(sql), [("stray/k=1/f",), ("stray/k=2/k=1/f",)])

    def test_the_examples_in_the_docs(self):
        table = pa.table({"status": [200, 200, 404], "size": [1, 5, 2]})
        self.s3.put({f"public/logs/day={day}/0.parquet": encode(table) for day in (10, 11, 17)})
        page = (DATA.parent / "docs/remote.md").read_text()
        page = page.replace("http://127.0.0.1:8333", self.s3.url)
        statements = re.search(r"```sqlite\n(.*?)```", page, re.S)[1].splitlines()
        self.assertEqual(list(map(self.rows, statements)), [[(200, 2), (404, 1)], [(6,)], [(5,)]])
        if not os.environ.get("LD_PRELOAD"):  # a sanitizer would check the shell's own programs
            script = re.search(r"```sh\n(.*?)```", page, re.S)[1]
            folder = Path(parquet_gpu.loadable_path()).parent
            self.assertEqual(subprocess.check_output(script, shell=True, cwd=folder), b"9\n")

    def test_arrow(self):
        self.assertEqual(pa.table(parquet_gpu.scan("s3://private/n")), numbers())
        self.assertEqual(
            pa.table(parquet_gpu.scan("s3://private/days")), pa.table(parquet_gpu.scan("disk/days"))
        )

    def test_cached_footers_need_no_request(self):
        sql = "SELECT count(*) FROM 's3://private/days/'"
        self.assertEqual(self.one(sql), len(DAYS))
        self.assertEqual(len(self.server.requests) - len(self.listed()), len(DAYS))
        self.server.requests.clear()
        self.assertEqual(self.one(sql), len(DAYS))
        self.assertEqual(len(self.server.requests), len(self.listed()))

    def test_a_change_after_the_listing(self):
        self.s3.put({"private/changing/f": stored()})
        self.db.execute(
            "CREATE VIRTUAL TABLE temp.t"
            " USING parquet_gpu('s3://private/changing/', bad_files=skip)"
        )
        self.server.fault = in_turn(
            lambda answer: self.s3.put({"private/changing/f": stored(1)}) or answer
        )
        self.assertRegex(
            self.error("SELECT sum(a) FROM t"),
            "changing/f: .*the file changed while it was being read$",
        )
        self.assertEqual(self.one("SELECT sum(a) FROM t"), total("a", 1))

    def test_what_is_missing(self):
        for url, message in [
            ("s3://private/absent", "not found (HTTP 404, NoSuchKey)"),
            ("s3://private/absent/", "the folder holds no files"),
            ("s3://absent/f", "not found (HTTP 404, NoSuchBucket)"),
            ("s3://absent/", "cannot list the keys: not found (HTTP 404, NoSuchBucket)"),
            ("s3://private/mix/../n", 'a key cannot have "." or ".." as a part'),
            ("s3://private/empty", "the file is empty"),
        ]:
            self.assertEqual(self.error_of(url), f"{url}: {message}")

    def test_credentials(self):
        self.assertEqual(self.sum_of("s3://private/n"), total("a"))
        os.environ["AWS_SECRET_ACCESS_KEY"] = "hush"
        self.assertEqual(
            self.error_of("s3://private/n"),
            "s3://private/n: access is denied (HTTP 403, SignatureDoesNotMatch)",
        )
        del os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
        self.assertEqual(self.sum_of("s3://public/n"), total("a"))
        denied = "s3://private/n: access is denied (HTTP 403, AccessDenied); "
        self.assertEqual(
            self.error_of("s3://private/n"),
            denied + "no AWS credentials were found, so the request was not signed",
        )

        Path("credentials").write_text(
            f"[work]\naws_access_key_id={KEY_ID}\naws_secret_access_key = {SECRET}\n"
        )
        Path("config").write_text("[profile sso]\nsso_session = office\n")
        os.environ.update(
            AWS_SHARED_CREDENTIALS_FILE="credentials", AWS_CONFIG_FILE="config", AWS_PROFILE="work"
        )
        self.assertEqual(self.sum_of("s3://private/n"), total("a"))
        os.environ["AWS_PROFILE"] = "sso"
        self.assertRegex(
            self.error_of("s3://private/n"), "the AWS profile's sso_session is not supported"
        )

    def test_an_object_needs_no_right_to_list(self):
        self.server.fault = lambda request, answer: (
            answer if request.prefix is None else s3_error(403, "AccessDenied")
        )
        self.assertEqual(self.sum_of("s3://private/n"), total("a"))
        self.assertEqual(
            self.error_of("s3://private/absent"),
            "s3://private/absent: not found (HTTP 404, NoSuchKey)",
        )
        self.assertEqual(
            self.error_of("s3://private/days/"),
            "s3://private/days/: cannot list the keys: access is denied (HTTP 403, AccessDenied)",
        )

    def test_https(self):
        certificate = make_certificate("s3.pem", "127.0.0.1")
        isolate(os.environ, self.serve(upstream=self.s3.port, certificate=certificate).url)
        self.assertRegex(self.error_of("s3://private/n"), "certificate cannot be verified")
        os.environ["AWS_CA_BUNDLE"] = certificate
        self.assertEqual(self.sum_of("s3://private/n"), total("a"))


def page(keys, more=""):
    contents = "".join(
        f"<Contents><Key>{key}</Key><Size>{len(stored())}</Size></Contents>" for key in keys
    )
    return Answer(200, f"<ListBucketResult>{contents}{more}</ListBucketResult>".encode())


class Protocol(Case):
    """What the real server does not do, as S3's documentation describes it."""

    def setUp(self):
        super().setUp()
        self.server.files["bucket/f/a b+"] = stored()

    def list_as(self, answer):
        self.server.fault = lambda request, usual: (
            answer if request.prefix == "f/" else page([]) if request.prefix else usual
        )

    def list_keys(self, keys):
        """Each key is a copy of one file."""

        def fault(request, _):
            prefix = request.prefix
            if prefix is None:
                return answer_from(stored(), request.headers)
            found = [key for key in keys if key.startswith(prefix)]
            if "delimiter" not in request.query:
                return page(found)
            names = dict.fromkeys(re.match("[^/]*/?", key[len(prefix) :])[0] for key in found)
            folders = "".join(
                f"<CommonPrefixes><Prefix>{prefix}{name}</Prefix></CommonPrefixes>"
                for name in names
                if name.endswith("/")
            )
            return page([prefix + name for name in names if not name.endswith("/")], folders)

        self.server.fault = fault

    def test_an_inner_key_gets_its_type_from_all_of_many_partitions(self):
        """The first day alone would make the hour an integer, which 07 is not."""
        for days, most_requests in ((260, 300), (2100, 30)):
            hours = {day: "07" if day == days - 1 else "23" for day in range(days)}
            self.list_keys([f"t{days}/day={1000 + d}/hour={hour}/f" for d, hour in hours.items()])
            self.server.requests.clear()
            found = self.rows(
                f"SELECT max(hour) FROM 's3://bucket/t{days}/' WHERE day = {999 + days}"
            )
            self.assertEqual(found, [("07",)])
            self.assertLess(len(self.server.requests), most_requests)

    def test_a_wrong_region(self):
        for refusal in (
            Answer(301, headers={"x-amz-bucket-region": "eu-west-2"}),
            s3_error(400, "AuthorizationHeaderMalformed", "<Region>eu-west-2</Region>"),
        ):
            self.server.fault = lambda request, answer, refusal=refusal: (
                answer if "/eu-west-2/s3/" in request.headers["Authorization"] else refusal
            )
            self.assertEqual(self.sum_of("s3://bucket/f/a b+"), total("a"))
        self.server.fault = lambda *_: replace(
            s3_error(301, "PermanentRedirect"), headers={"x-amz-bucket-region": "a.b/"}
        )
        self.assertEqual(
            self.error_of("s3://bucket/f"),
            "s3://bucket/f: the server redirects, and cannot be followed"
            " (HTTP 301, PermanentRedirect)",
        )

    def test_a_session_token_is_signed(self):
        os.environ["AWS_SESSION_TOKEN"] = "t" * 2000
        self.assertEqual(self.sum_of("s3://bucket/f/a b+"), total("a"))
        for request in self.server.requests:
            self.assertEqual(request.headers["x-amz-security-token"], "t" * 2000)
            self.assertRegex(
                request.headers["Authorization"], "SignedHeaders=[^ ]*x-amz-security-token"
            )

    def test_keys_are_decoded_only_if_the_page_says_so(self):
        for answer in (
            page(["f/a b+"]),
            page(["f%2Fa+b%2B", "f/", "f/x_%24folder%24"], "<EncodingType>url</EncodingType>"),
        ):
            self.list_as(answer)
            self.assertEqual(self.sum_of("s3://bucket/f/"), total("a"))

    def test_listings_that_are_wrong(self):
        more = "<IsTruncated>true</IsTruncated>"
        for answer, message in [
            (Answer(200, b"<html></html>"), "the server's answer is not an S3 listing"),
            (Answer(200, page(["f/a"]).body[:-1]), "the server's answer is not an S3 listing"),
            (
                Answer(200, b'<!DOCTYPE a [<!ENTITY b "c">]>' + page([]).body),
                "the server's answer is not an S3 listing",
            ),
            (page(["g/a"]), "the server lists keys that were not asked for"),
            (page([], more), "the server cut the listing short, and gave no way to go on"),
            (
                page([], more + "<NextContinuationToken>1</NextContinuationToken>"),
                "the server sends the same page again",
            ),
        ]:
            self.list_as(answer)
            self.assertEqual(
                self.error_of("s3://bucket/f/"), f"s3://bucket/f/: cannot list the keys: {message}"
            )


CONFIG = """
# A comment
[default]
region = eu-west-1
[profile local]
services = near
s3 =
  addressing_style = virtual
  region = nested
region=us-west-2
[ profile   "paths" ]
s3 =
    addressing_style = path
[profile plain]
endpoint_url = http://127.0.0.1:1/base/
[services near]
sts =
  endpoint_url = http://wrong.test
s3 =
  endpoint_url = https://store.test:9000
"""


@unittest.skipUnless(os.path.exists(AWS_URL), "its program has not been built")
class Addresses(unittest.TestCase):
    """Where requests would go, by a program that has no code to make any."""

    def address(self, url, **variables):
        Path("aws").write_text(CONFIG)
        environment = {"AWS_CONFIG_FILE": "aws", "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
        environment |= {f"AWS_{name.upper()}": value for name, value in variables.items()}
        return subprocess.check_output([AWS_URL, url], env=environment, text=True).strip()

    def test_addresses(self):
        for url, variables, expected in [
            ("s3://b/k=1/a b+é", {}, "https://b.s3.eu-west-1.amazonaws.com/k%3D1/a%20b%2B%C3%A9"),
            ("s3://b", {"config_file": "absent"}, "https://b.s3.us-east-1.amazonaws.com/"),
            (
                "s3://a.b/k",
                {"default_region": "sa-east-1"},
                "https://s3.sa-east-1.amazonaws.com/a.b/k",
            ),
            (
                "s3://b/k",
                {"region": "cn-north-1", "default_region": "x"},
                "https://b.s3.cn-north-1.amazonaws.com.cn/k",
            ),
            ("s3://b/k", {"profile": "paths"}, "https://s3.us-east-1.amazonaws.com/b/k"),
            ("s3://b/k", {"profile": "local"}, "https://b.store.test:9000/k"),
            ("s3://b/k", {"profile": "plain"}, "http://127.0.0.1:1/base/b/k"),
            (
                "s3://b/k",
                {"profile": "plain", "endpoint_url": "http://a.test"},
                "http://a.test/b/k",
            ),
            (
                "s3://b/k",
                {"endpoint_url": "http://a.test", "endpoint_url_s3": "http://b.test/"},
                "http://b.test/b/k",
            ),
            ("s3://b/k", {"profile": "absent"}, 'there is no AWS profile "absent"'),
            ("s3://b/k", {"region": "a.test/"}, '"a.test/" is not an AWS region'),
            ("s3://b/k", {"access_key_id": "k"}, "the AWS credentials have no secret access key"),
            (
                "s3://b/k",
                {"endpoint_url": "a.test"},
                "the AWS endpoint must be a plain URL, such as https://s3.example.com:9000",
            ),
        ]:
            self.assertEqual(self.address(url, **variables), expected)
