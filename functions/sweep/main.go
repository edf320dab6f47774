// The sweep function resends overdue work, starts drift checks and lists the buckets.
package main

import (
	"log"

	"konverge/internal/handler"
)

func main() {
	log.Fatal(handler.Start(handler.Sweep))
}
