"""From a folder or an archive to a skill's files, and what its SKILL.md says about it."""
