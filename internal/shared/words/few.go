package words

import (
	"fmt"
	"strings"
)

// Few joins the first names of a list for a message, and counts the rest.
func Few(names []string, shown int) string {
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
