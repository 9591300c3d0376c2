module stile/policy

go 1.24
