module example.com/{{name}}/policy

go 1.24

require stile/policy v0.0.0

// `stile build` keeps the SDK there.
replace stile/policy => ./.stile/sdk/go
