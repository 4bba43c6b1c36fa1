"""What a skill that declares nothing depends on, with the evidence for each dependency."""
