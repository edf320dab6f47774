// The wake function turns a CloudFormation event, or a user's, into a step.
package main

import (
	"log"

	"konverge/internal/handler"
)

func main() {
	log.Fatal(handler.Start(handler.Wake))
}
