"""How a bucket is reached: one address and one identity for obstore, deltalake and the engine.

Left alone they disagree. obstore reads no AWS profile, deltalake ranks Azure's credentials in an order of its own,
and each gives a whole transfer 30 seconds.
"""

import os
import re
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol

from adventureworks_assets.errors import Refusal, Unavailable, redact

SILENCE_SECONDS = 60.0
"""The store's own transfers last as long as bytes keep coming."""
_REQUEST_TIMEOUT = "10m"
"""For deltalake and the engine, which move a file in parts."""
_CLIENT_OPTIONS = (
    "allow_http allow_invalid_certificates connect_timeout default_content_type http1_only http2_only "
    "pool_idle_timeout pool_max_idle_per_host proxy_ca_certificate proxy_excludes proxy_url read_timeout timeout "
    "user_agent"
).split()
_AZURE_HOST = r"(?P<account>[\w-]+)\.(?:dfs|blob)\.(?P<service>core\.windows\.net|fabric\.microsoft\.com)"
_AZURE_FORMS = (
    rf"(?:abfss?|wasbs?)://(?P<container>[^/@]+)@{_AZURE_HOST}(?P<path>/.*|)",
    rf"https://{_AZURE_HOST}/(?P<container>[^/]+)(?P<path>/.*|)",
)


class Access(Protocol):
    url: str

    @property
    def hadoop_url(self) -> str: ...

    @property
    def arguments(self) -> dict[str, Any]:
        """For obstore."""

    @property
    def options(self) -> dict[str, str]:
        """For deltalake."""

    @property
    def variables(self) -> dict[str, str]:
        """For Sail, which reads nothing but the environment. No secret is among them."""


def _client_options(prefix: str) -> dict[str, str]:
    """Given any option, obstore forgets those of the environment."""
    own = {name: value for name in _CLIENT_OPTIONS if (value := os.environ.get(f"{prefix}_{name.upper()}"))}
    return {"read_timeout": f"{round(SILENCE_SECONDS * 1000)}ms"} | own | {"timeout": "30d"}


def _timeout(prefix: str) -> dict[str, str]:
    return {f"{prefix}_TIMEOUT": os.environ.get(f"{prefix}_TIMEOUT", _REQUEST_TIMEOUT)}


class S3Access:
    """By AWS's standard chain: variables, profile, then role.

    Sail 0.7 cannot be handed a key: its store for a bucket always asks the AWS SDK's default chain. A key put into
    the environment would have no expiry there, and would hide the role from botocore, which renews it.
    """

    def __init__(self, url: str) -> None:
        import botocore.session
        from botocore.exceptions import BotoCoreError, ClientError

        self.url, self.hadoop_url = url, url.replace("s3://", "s3a://", 1)
        self._errors = BotoCoreError, ClientError
        is_public = os.environ.get("AWS_SKIP_SIGNATURE", "").lower() in ("1", "true", "on", "yes", "y")
        try:
            session = botocore.session.Session()
            profile = session.get_scoped_config()
            self._credentials = None if is_public else session.get_credentials()
        except self._errors as error:
            raise Refusal(f"Cannot use {url}: {redact(str(error))}") from None
        if not (self._credentials or is_public):
            raise Refusal(
                f"There are no credentials for {url}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; "
                "for a public bucket, AWS_SKIP_SIGNATURE=true."
            )
        region = os.environ.get("AWS_REGION") or session.get_config_variable("region") or "us-east-1"
        endpoints = (
            *map(os.environ.get, ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]),
            profile.get("endpoint_url"),
        )
        self._place = {"AWS_REGION": region} | (
            {"AWS_ENDPOINT_URL": found} if (found := next(filter(None, endpoints), "")) else {}
        )

    def _key(self) -> dict[str, Any]:
        assert self._credentials
        try:
            key = self._credentials.get_frozen_credentials()
        except self._errors as error:
            raise Unavailable(f"Cannot get credentials for {self.url}: {redact(str(error))}") from None
        # botocore renews a key at least ten minutes before it runs out.
        expires_at = datetime.now(UTC) + timedelta(minutes=9)
        return {
            "access_key_id": key.access_key,
            "secret_access_key": key.secret_key,
            "token": key.token,
            "expires_at": expires_at,
        }

    @property
    def arguments(self) -> dict[str, Any]:
        arguments: dict[str, Any] = {"config": self._place, "client_options": _client_options("AWS")}
        if self._credentials:
            # Asked now, because obstore would wrap a failure in its own words.
            self._key()
            arguments["credential_provider"] = self._key
        return arguments

    @property
    def options(self) -> dict[str, str]:
        key = self._key() if self._credentials else {}
        names = {
            "AWS_ACCESS_KEY_ID": "access_key_id",
            "AWS_SECRET_ACCESS_KEY": "secret_access_key",
            "AWS_SESSION_TOKEN": "token",
        }
        return self.variables | {name: key[part] for name, part in names.items() if key.get(part)}

    @property
    def variables(self) -> dict[str, str]:
        return self._place | _timeout("AWS")


class AzureAccess:
    """By the `AZURE_*` variables. Handed all of them, deltalake chooses among them as the other two do."""

    def __init__(self, url: str) -> None:
        if parts := _azure_parts(url):
            if re.search(r"[\s%.]", parts["container"]):
                raise Refusal(
                    f"{url} cannot be addressed by that name. In OneLake, use the workspace's and the item's IDs."
                )
            self.url = self.hadoop_url = "abfss://{container}@{account}.dfs.{service}{path}".format(**parts)
        elif short := re.fullmatch(r"(?:az|abfss?)://([^/@.]+)(/.*|)", url):
            if (
                not (account := os.environ.get("AZURE_STORAGE_ACCOUNT_NAME", ""))
                and "AZURE_STORAGE_USE_EMULATOR" not in os.environ
            ):
                raise Refusal(f"{url} names no account. Set AZURE_STORAGE_ACCOUNT_NAME.")
            self.url, self.hadoop_url = url, f"abfss://{short[1]}@{account}.dfs.core.windows.net{short[2]}"
        else:
            raise Refusal(
                f"{redact(url)} is not an address such as abfss://container@account.dfs.core.windows.net/folder "
                "or az://container/folder."
            )

    @property
    def arguments(self) -> dict[str, Any]:
        return {"client_options": _client_options("AZURE")}

    @property
    def options(self) -> dict[str, str]:
        return {name: value for name, value in os.environ.items() if name.startswith("AZURE_")} | self.variables

    @property
    def variables(self) -> dict[str, str]:
        return _timeout("AZURE")


def _azure_parts(url: str) -> dict[str, str] | None:
    return next((match.groupdict() for form in _AZURE_FORMS if (match := re.fullmatch(form, url))), None)


def is_azure(url: str) -> bool:
    return url.startswith(("az://", "abfs://", "abfss://")) or bool(_azure_parts(url))
