// Package sandbox runs a whole deployment in one process, on a simulated AWS.
package sandbox
