module role

go 1.24

require remit v0.0.0

replace remit => ./.remit/sdk
