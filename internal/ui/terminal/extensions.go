package terminal

import (
	"context"

	"iflow/internal/ui/terminal/screen"
)

func (a *app) extensions(_ context.Context, args string) error {
	if args != "" && args != "list" {
		return notUnderstood("/extensions", args, "list here, and iflow extensions in a shell to change them")
	}
	a.screen.Print(screen.Outline(a.cfg().DescribeExtensions()))
	return nil
}
