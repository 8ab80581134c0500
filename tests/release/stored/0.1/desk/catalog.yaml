format: 1
encoder: sentence-transformers/all-MiniLM-L6-v2
device: cpu
gate: calibrated
split: true
fallback: {queue: agents.general}
repos: {shop: ../shop}
topologies:
  MULTIAGENT: {queue: agents.team, reports: true}
selector:
  search: [names, centrality, llm]
  relevance: 0.2
  min_known_words: 0.5
  subagent_files: 3
  fastpath_lines: 15
  confusion_cost: 1
plans:
  request: {budget: {seconds: 3600}}
  review: {model: largest, needs: [patch], least: {tokens: 10000}}
lexicon:
  intents: {create: [reserve]}
  entities: {tandem: [tandem]}
  domains: {hire: [hire, rent]}
max_error: 0.05
