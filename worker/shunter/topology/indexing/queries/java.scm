(class_declaration name: (_) @name) @definition
(interface_declaration name: (_) @name) @definition
(enum_declaration name: (_) @name) @definition
(record_declaration name: (_) @name) @definition
(annotation_type_declaration name: (_) @name) @definition
(method_declaration name: (_) @name) @definition

(import_declaration (scoped_identifier) @import)
(type_identifier) @reference
(method_invocation object: (identifier) @reference)
