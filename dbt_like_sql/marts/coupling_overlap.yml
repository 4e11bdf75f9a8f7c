materialized: view
grain: One held-out question and one body of training data, with the text there that is most like it.
key: [study, source, question_id]
columns:
  study: {type: string, description: The study's name.}
  source: {type: string, description: "A condition, or a later stage."}
  question_id: {type: string, description: The question.}
  similarity: {type: double, description: From 0.5 to 1. Null if no text reaches 0.5.}
  place: {type: string, description: Where that text is.}
  excerpt: {type: string, description: Its beginning.}
