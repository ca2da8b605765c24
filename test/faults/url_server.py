"""The server for the scenarios that read URLs: it lists its files as S3 does, two to a page."""

from urllib.parse import parse_qsl

from http_server import Answer, Request, Server, answer_from
from s3_server import isolate


def listing(files: dict[str, bytes], request: Request) -> Answer:
    asked = dict(parse_qsl(request.query))
    prefix = asked.get("prefix", "")
    entries = {}
    for name, data in sorted(files.items()):
        key = name.removeprefix("bucket/")
        folder, slash, _ = key[len(prefix) :].partition("/")
        if key.startswith(prefix) and slash and "delimiter" in asked:
            entries[folder] = f"<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>"
        elif key.startswith(prefix):
            etag = answer_from(data, {}).headers["ETag"]
            entries[key] = (
                f"<Contents><Key>{key}</Key><ETag>{etag}</ETag><Size>{len(data)}</Size></Contents>"
            )
    first = int(asked.get("continuation-token", 0))
    page = "".join(list(entries.values())[first : first + 2])
    if first + 2 < len(entries):
        page += "<IsTruncated>true</IsTruncated>"
        page += f"<NextContinuationToken>{first + 2}</NextContinuationToken>"
    return Answer(200, f"<ListBucketResult>{page}</ListBucketResult>".encode())


def serve(files: dict[str, bytes]) -> tuple[str, dict[str, str]]:
    """Gives the server's URL, and the environment in which it is S3. Under /whole it ignores
    ranges, and under /moved it redirects."""
    server = Server({f"bucket/{name}": data for name, data in files.items()})

    def answer(request: Request, usual: Answer) -> Answer:
        kind, _, name = request.path[1:].partition("/")
        if kind == "whole":
            return Answer(200, files[name])
        if kind == "moved":
            return Answer(302, headers={"Location": f"/bucket/{name}"})
        return usual if request.prefix is None else listing(server.files, request)

    server.fault = answer
    environment: dict[str, str] = {}
    isolate(environment, server.url)
    return server.url, environment | {"no_proxy": "*", "AWS_ENDPOINT_URL_S3": server.url}
