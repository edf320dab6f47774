package template

import (
	"konverge/internal/driver"
	"konverge/internal/schema"
)

// Shows searches the parameters and tags of a stack or a StackSet.
func Shows(parameters, tags map[string]string, ignored []schema.Path) driver.Shows {
	fields := map[string]map[string]string{"Parameters": parameters, "Tags": tags}
	return func(field string, test func(string) bool) bool {
		for name, value := range fields[field] {
			unreadable := value == NoEcho && (schema.Path{field, name}).Covered(ignored)
			if unreadable || test(value) {
				return true
			}
		}
		return false
	}
}
