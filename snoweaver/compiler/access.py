"""What jobs need in order to reach the outside: a network rule and an integration."""

from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import ip_address

from snoweaver.compiler.marks import Mark, digest
from snoweaver.compiler.secrets import SecretObject
from snoweaver.compiler.sql import identifier, location_of, quoted, stored_name, string
from snoweaver.project import Project
from snoweaver.project.models import Job

_HOSTS_NOTE = "Hosts:"
# It leaves room for a suffix within Snowflake's 255 characters.
_LONGEST_STEM = 230


@dataclass(frozen=True)
class Integration:
    """An external access integration, with what the jobs that use it need it to allow."""

    name: str
    rule: str
    hosts: tuple[str, ...]
    secrets: tuple[SecretObject, ...]
    # False for an existing integration that the project names but does not create.
    is_own: bool
    mark: Mark

    @property
    def renewers(self) -> list[str]:
        return sorted({secret.renewer for secret in self.secrets if secret.renewer})

    @property
    def private_hosts(self) -> list[str]:
        """The hosts that look private by name, which a network rule refuses."""
        return [host for host in self.hosts if _is_private(host.rpartition(":")[0])]

    def statements(self) -> list[str]:
        """Safe to run again. Replacing either object would break the routines bound to it."""
        hosts = f"VALUE_LIST = ({', '.join(map(string, self.hosts))})"
        change = f"SET {hosts}" if self.hosts else "UNSET VALUE_LIST"
        allowed = (
            f"ALLOWED_NETWORK_RULES = ({self.rule})\n"
            f"ALLOWED_API_AUTHENTICATION_INTEGRATIONS = {_list(self.renewers)}\n"
            f"ALLOWED_AUTHENTICATION_SECRETS = {_list([s.full_name for s in self.secrets])}\n"
            "ENABLED = TRUE"
        )
        # The hosts go in the comment, since a developer cannot read the network rule.
        comment = self.mark.comment(" ".join([_HOSTS_NOTE, *self.hosts]))
        return [
            f"CREATE NETWORK RULE IF NOT EXISTS {self.rule}\n"
            f"TYPE = HOST_PORT {hosts} MODE = EGRESS",
            f"ALTER NETWORK RULE {self.rule} {change}",
            f"CREATE EXTERNAL ACCESS INTEGRATION IF NOT EXISTS {self.name}\n{allowed}",
            f"ALTER EXTERNAL ACCESS INTEGRATION {self.name} SET\n{allowed}\n"
            f"COMMENT = {string(comment)}",
        ]


def listed_hosts(comment: str | None) -> set[str]:
    """The hosts that a deployed integration was last given."""
    return set((comment or "").partition(_HOSTS_NOTE)[2].rpartition("[snoweaver ")[0].split())


def own_integration(project: Project) -> str:
    """Integration names are account-wide. A hash of the schema keeps two developers' apart."""
    stem = f"{project.name}_{project.target.name}".replace("-", "_")[:_LONGEST_STEM]
    return identifier(f"{stem}_ACCESS_{digest(stem.upper(), str(location_of(project)))[:6]}")


def named_integration(project: Project, job: Job) -> str | None:
    """The existing integration that a job uses instead of the project's own."""
    return getattr(job, "integration", None) or project.target.integration


def integration_of(project: Project, name: str) -> str | None:
    job = project.jobs[name]
    if job.type == "generic":
        return None
    named = named_integration(project, job)
    return identifier(named) if named else own_integration(project)


def compile_integrations(
    project: Project, secrets: Mapping[str, SecretObject], grants_digest: str
) -> list[Integration]:
    """Each mark also hashes the grants, so one query tells whether admin.sql is out of date."""
    users: dict[str, list[str]] = {}
    for name in project.jobs:
        if integration := integration_of(project, name):
            users.setdefault(integration, []).append(name)
    integrations = []
    for name, jobs in sorted(users.items()):
        hosts = tuple(sorted({host for job in jobs for host in project.hosts_of(job)}))
        used = sorted({secret for job in jobs for secret in project.secrets_of(job)})
        # Two of the project's names may mean one object.
        bound = tuple({secrets[each].full_name: secrets[each] for each in used}.values())
        details = (f"{secret.full_name} {secret.type} {secret.renewer}" for secret in bound)
        rule = quoted(f"{stored_name(name)[: _LONGEST_STEM + 14]}_HOSTS")
        integrations.append(
            Integration(
                name=name,
                rule=location_of(project).name(rule),
                hosts=hosts,
                secrets=bound,
                is_own=name == own_integration(project),
                mark=Mark(project.name, digest(grants_digest, *hosts, *details)),
            )
        )
    return integrations


def _is_private(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal"))
    # To Snowflake, 0.0.0.0 means any host.
    return not (address.is_global or address.is_unspecified)


def _list(names: list[str]) -> str:
    return f"({', '.join(names)})" if names else "none"
