(function_declaration name: (_) @name) @definition
(generator_function_declaration name: (_) @name) @definition
(class_declaration name: (_) @name) @definition
(method_definition name: (property_identifier) @name) @definition
(program (lexical_declaration (variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression) (class) (object) (array) (string) (number) (new_expression)]) @definition))
(export_statement (lexical_declaration (variable_declarator name: (identifier) @name) @definition))
(assignment_expression left: (member_expression property: (_) @name) right: [(arrow_function) (function_expression)]) @definition

(import_statement source: (string (string_fragment) @import))
(export_statement source: (string (string_fragment) @import))
(call_expression function: (import) arguments: (arguments . (string (string_fragment) @import)))
(call_expression function: (identifier) @callee arguments: (arguments . (string (string_fragment) @import)) (#eq? @callee "require"))
(import_specifier name: (identifier) @reference)

(comment) @prose
((string_fragment) @prose (#match? @prose " "))
