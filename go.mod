module konverge

go 1.26
