"""From bytes to facts: what a skill or a package holds, imports and needs."""
