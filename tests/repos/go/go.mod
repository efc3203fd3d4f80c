module taxi

go 1.19
