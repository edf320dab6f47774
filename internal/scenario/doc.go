// Package scenario holds the tests of the whole product: the real handlers and
// the shipped template, on the sandbox's virtual clock. The scripts are in
// testdata/scenarios, and script_test.go lists their commands.
package scenario
