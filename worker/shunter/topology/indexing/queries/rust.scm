(function_item name: (_) @name) @definition
(function_signature_item name: (_) @name) @definition
(struct_item name: (_) @name) @definition
(enum_item name: (_) @name) @definition
(trait_item name: (_) @name) @definition
(type_item name: (_) @name) @definition
(const_item name: (_) @name) @definition
(static_item name: (_) @name) @definition
(macro_definition name: (_) @name) @definition
(impl_item type: [(type_identifier) @name (generic_type type: (type_identifier) @name)]) @definition

(mod_item name: (_) @import !body)
(use_declaration argument: [(identifier) @import (scoped_identifier) @import (use_as_clause path: (_) @import) (use_wildcard (_) @import)])
(use_declaration argument: (scoped_use_list path: (_) @import list: (use_list [(identifier) @member (scoped_identifier) @member (self) @member (scoped_use_list path: (_) @member)])))
(extern_crate_declaration name: (_) @import)
; A path such as billing::refund needs no `use`.
(call_expression function: (scoped_identifier) @import (#match? @import "^[a-z]"))
((scoped_type_identifier) @import (#match? @import "^[a-z]"))

; A format string can name a variable, so strings count as code.
[(line_comment) (block_comment)] @prose
