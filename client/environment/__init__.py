"""Python and Node environments that hold exactly the attested packages."""
