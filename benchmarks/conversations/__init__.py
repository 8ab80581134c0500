"""Accuracy and speed on conversations, and the fit of the context layer's shipped weights.

The catalogues have ten examples a scene. The shipped weights are fitted on sgd val, which has the same 16 scenes as its
test split, and on chats assembled from clinc150 and massive_en. The other assembled sets are made from train and val
rows and model-written small talk. No weight was fitted on them, though their figures were in view while the features
were chosen. sgd's replies always come from the right agent.
"""
