# The default contract for each kind of step. docs/reference/plans.md says how a catalogue overrides them.
# The amounts are round starting points, not measurements: what a step costs depends on the agent behind it.
request:
  instructions: Handle the request.
  done_when: The request is answered or carried out.
  budget: {iterations: 10, calls: 20, tokens: 50000, seconds: 600, retries: 2}
  least: {iterations: 1, calls: 1, tokens: 100, seconds: 1}
fastpath:
  instructions: Make this small edit in one of the listed files, likeliest first. Escalate if it reaches beyond one file.
  done_when: The edit is made and nothing else has changed.
  budget: {iterations: 5, calls: 10, tokens: 20000, seconds: 300, retries: 1}
  least: {iterations: 1, calls: 1, tokens: 500, seconds: 1}
  tools: [read, edit]
subagent:
  instructions: Make this change, starting from the listed files. Escalate if it needs more than one specialist.
  done_when: The change is made and the tests that cover it pass.
  budget: {iterations: 20, calls: 40, tokens: 100000, seconds: 1200, retries: 1}
  least: {iterations: 2, calls: 3, tokens: 4000, seconds: 1}
  tools: [read, search, edit, test]
group:
  instructions: Make only the part of this change that lies in the listed files. Other agents have the rest.
  done_when: Any part of the change that lies in the listed files is made, and the tests that cover them pass.
  budget: {iterations: 15, calls: 30, tokens: 80000, seconds: 1200, retries: 1}
  least: {iterations: 2, calls: 3, tokens: 4000, seconds: 1}
  tools: [read, search, edit, test]
review:
  instructions: Review the changes that other agents made for this request.
  done_when: The changes fit together, cover the request and pass the tests. Send back any step that falls short.
  budget: {iterations: 10, calls: 20, tokens: 60000, seconds: 900, retries: 1}
  least: {iterations: 1, calls: 2, tokens: 4000, seconds: 1}
  tools: [read, search, test]
explore:
  instructions: Find the code that bears on this request. Change nothing.
  done_when: The relevant files and symbols are listed, each with a reason.
  budget: {iterations: 20, calls: 50, tokens: 100000, seconds: 1200, retries: 1}
  least: {iterations: 2, calls: 3, tokens: 4000, seconds: 1}
  tools: [read, search]
read:
  instructions: Read the code that was found for this request and note how it behaves. Change nothing.
  done_when: Every finding cites a file and a line.
  budget: {iterations: 20, calls: 40, tokens: 150000, seconds: 1200, retries: 1}
  least: {iterations: 2, calls: 3, tokens: 4000, seconds: 1}
  tools: [read, search]
synthesise:
  instructions: Answer this request from the findings, or propose the change that it calls for.
  done_when: The answer is supported by the findings and says what remains unknown.
  budget: {iterations: 5, calls: 10, tokens: 50000, seconds: 600, retries: 1}
  least: {iterations: 1, calls: 1, tokens: 4000, seconds: 1}
  tools: [read]
implement:
  instructions: Make this change, following the findings of the research.
  done_when: The change is made and the tests that cover it pass.
  budget: {iterations: 20, calls: 40, tokens: 100000, seconds: 1200, retries: 1}
  least: {iterations: 2, calls: 3, tokens: 4000, seconds: 1}
  tools: [read, search, edit, test]
