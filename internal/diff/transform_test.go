package diff

import "testing"

func TestAStringInATransformIsLeftAsWritten(t *testing.T) {
	for expression, want := range map[string]string{
		`$join(["^", $replace(Version, ".", "\\."), "$"])`: `^1\.x$`,
		`$join(['v.', Version, '.'])`:                      "v.1.x.",
		`"key/*" & Version & "*/"`:                         "key/*1.x*/",
	} {
		if got := evaluate(expression, []byte(`{"Version": "1.x"}`)); got != want {
			t.Errorf("%s gives %v", expression, got)
		}
	}
}
