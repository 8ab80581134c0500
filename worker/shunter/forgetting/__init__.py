"""`shunter forget`: deletes requests from everything that Shunter keeps."""
