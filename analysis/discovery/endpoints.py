"""Models and services for which a skill's files hold literal evidence."""

import posixpath
import re
from collections.abc import Iterator

from ...core.base.codec import sha256
from ...core.base.names import member_id, name_of, slug
from ...core.capability.needs_and_findings import SkillFacts
from ...core.declaration.model import ModelDependency, ServiceDependency
from ...core.declaration.parse import canonical_url
from ...core.declaration.tree import Files
from ..texts import Texts
from .found import Found, valid
from .imports import is_prose

_MODEL_SUFFIXES = (".onnx", ".gguf", ".ggml", ".safetensors", ".tflite", ".mlmodel", ".keras", ".ckpt", ".pt")
_SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".sh")
_HOSTED_MODEL = re.compile(
    r"""model\w{0,12}["']?(?:: ?str)? ?[=:, ] ?(?:default=)?["']"""
    r"((?:claude|gpt|gemini|mistral|grok|deepseek|dall-e|text-embedding|whisper|sora|tts)-[\w.-]{1,60})[\"']",
    re.IGNORECASE,
)
_INTERFACE = re.compile(r"(?:.*[._-])?(?:openapi|swagger)\.(?:json|ya?ml)", re.IGNORECASE)
_PUBLIC_HOST = re.compile(r"(?:[a-z0-9-]++\.)++[a-z]{2,}(?::\d+)?")


def read_models(texts: Texts, facts: SkillFacts) -> Iterator[Found]:
    for path in sorted(texts.files):
        if path.lower().endswith(_MODEL_SUFFIXES):
            name = name_of(valid(member_id, f"model:{path}")) or slug(path)
            yield Found(ModelDependency(name, path), path, 1)
        elif path.endswith(_SCRIPT_SUFFIXES):
            for number, line in enumerate(texts.text(path).split("\n"), 1):
                if "model" in line.lower() and not line.lstrip().startswith(("#", "//", "*")):
                    yield from (Found(ModelDependency(m.lower()), path, number) for m in _HOSTED_MODEL.findall(line))
    for need in facts.needs:
        called = need.capability.name == "model.call" and not is_prose(need.file)
        if called and (member := valid(member_id, f"model:{need.capability.scope}")):
            yield Found(ModelDependency(name_of(member)), need.file, need.line)


def read_services(files: Files, facts: SkillFacts) -> Iterator[Found]:
    """A host that a script connects to. A bundled OpenAPI document that names the host is its contract."""
    interfaces = [file.data for path, file in sorted(files.items()) if _INTERFACE.fullmatch(posixpath.basename(path))]
    seen = set()
    for need in facts.needs:
        host = need.capability.scope
        if need.capability.name != "net.egress" or is_prose(need.file) or need.file not in files or host in seen:
            continue
        if not _PUBLIC_HOST.fullmatch(host):
            continue
        seen.add(host)
        mention = f"://{host}".encode()
        scheme = next((s for s in ("https", "wss", "http", "ws") if s.encode() + mention in files[need.file].data), "")
        if (url := valid(canonical_url, f"{scheme}://{host}")) and (name := slug(host)):
            contract = next((sha256(data) for data in interfaces if mention in data), "")
            yield Found(ServiceDependency(name, url, contract), need.file, need.line)
