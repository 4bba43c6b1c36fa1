import pytest

from skillbound.analysis.shell.installs import mentions


@pytest.mark.parametrize(
    ("text", "pypi", "npm"),
    [
        ("pip install -U 'pypdf>=6' \\\n  Pillow  # images", "pypdf>=6 Pillow", ""),
        ("Run `python3 -m pip install markitdown[pptx]` first.", "markitdown[pptx]", ""),
        ("Use pip install pyyaml to get it, or uv add httpx.", "pyyaml httpx", ""),
        ('sys.exit("Missing: pip install python-docx")', "python-docx", ""),
        ("uv run --with rich --python 3.12 tool.py", "rich", ""),
        ("uvx ruff@0.5.0 check && uvx --from httpie http", "ruff==0.5.0 httpie", ""),
        ("npm install -g docx@^9 @a/b; npx -y serve@latest dist", "", "docx@^9 @a/b serve@latest"),
        ("uv pip install d && uv run --with 'b[x,y]>=1,<2,c' f.py", "d b[x,y]>=1,<2 c", ""),
        ("pnpm dlx e; yarn global add b; bunx --bun c x; bun add d", "", "e b c d"),
        ("npm create vite my-app", "", "create-vite"),
        ("pip install -r requirements.txt -e . git+https://a.example/x <package>", "", ""),
        ("npm install\nnpm run build\nbrew install jq", "", ""),
    ],
)
def test_install_commands_state_their_packages(text, pypi, npm):
    found = [(m.ecosystem, each) for m in mentions(text.replace("\\\n", " ")) for each in m.requirements]
    assert found == [("pypi", name) for name in pypi.split()] + [("npm", name) for name in npm.split()]


def test_commands_that_run_into_each_other_are_all_found_and_read_a_few_times_at_most():
    text = "".join(f"npx kit{number} go " for number in range(300))
    found = list(mentions(text))
    assert [mention.requirements for mention in found] == [[f"kit{number}"] for number in range(300)]
    assert sum(len(mention.text) for mention in found) <= 8 * len(text)
