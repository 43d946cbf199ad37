"""What a check and a finding are, and making the checks that the features have declared."""
