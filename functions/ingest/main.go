// The ingest function turns a file of the manifest bucket into records.
package main

import (
	"log"

	"konverge/internal/handler"
)

func main() {
	log.Fatal(handler.Start(handler.Ingest))
}
