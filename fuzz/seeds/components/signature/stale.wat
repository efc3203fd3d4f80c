(component
  (import "remit:role/read@0.1.0" (instance $read))
  (export "remit:role/role@0.1.0" (instance $read))
  (@custom "remit-signature" "-----BEGIN SSH SIGNATURE-----\nU1NIU0lH\n-----END SSH SIGNATURE-----\n"))
