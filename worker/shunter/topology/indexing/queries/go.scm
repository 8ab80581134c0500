(function_declaration name: (_) @name) @definition
(method_declaration name: (_) @name) @definition
(type_spec name: (_) @name) @definition
(source_file (const_declaration (const_spec name: (identifier) @name) @definition))
(source_file (var_declaration (var_spec name: (identifier) @name) @definition))

(import_spec path: (interpreted_string_literal (interpreted_string_literal_content) @import))
(call_expression function: [(identifier) @reference (selector_expression field: (_) @reference)])
(selector_expression operand: (identifier) field: (_) @reference)
(type_identifier) @reference

(comment) @prose
((interpreted_string_literal_content) @prose (#match? @prose " "))
