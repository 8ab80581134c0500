(class_declaration name: (_) @name) @definition
(interface_declaration name: (_) @name) @definition
(enum_declaration name: (_) @name) @definition
(record_declaration name: (_) @name) @definition
(annotation_type_declaration name: (_) @name) @definition
(method_declaration name: (_) @name) @definition

(import_declaration (scoped_identifier) @import)
((scoped_type_identifier) @import (#match? @import "^[a-z]"))
(method_invocation object: (field_access) @import (#match? @import "^[a-z][a-z0-9_.]+[.][A-Z][A-Za-z0-9]*$"))
(type_identifier) @reference
(method_invocation object: (identifier) @reference)

[(line_comment) (block_comment)] @prose
((string_fragment) @prose (#match? @prose " "))
