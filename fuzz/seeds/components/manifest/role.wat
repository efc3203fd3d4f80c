(component
  (core module)
  (import "remit:role/read@0.1.0" (instance $read))
  (import "wasi:io/poll@0.2.0" (instance))
  (export "remit:role/role@0.1.0" (instance $read))
  (@custom "remit-declaration" "format = 1\n"))
