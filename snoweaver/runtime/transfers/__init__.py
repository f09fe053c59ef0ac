"""The SFTP job: which files to move, and in what order, so that a failed run loses none."""
