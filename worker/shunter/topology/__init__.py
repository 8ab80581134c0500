"""From a code request and its repository to an orchestration topology."""
