"""Static analysis of JavaScript and TypeScript, in scripts and in npm tarballs."""
