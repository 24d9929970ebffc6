package screen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/docker/go-units"

	"iflow/internal/host/policy"
	"iflow/internal/shared/plain"
	"iflow/internal/ui/terminal/render"
)

// Status is what the footer says. Fields that are empty are left out.
type Status struct {
	Folder, Branch, Model string
	Untrusted             bool
	// Provider and Network describe the sandbox, unless the run is Unsandboxed.
	Provider, Network string
	Unsandboxed       bool
	// Exposed means that the sandbox can reach any host.
	Exposed      bool
	ContextFiles int
	MemoryBytes  uint64
}

type footer struct {
	Status
	mode        policy.Mode
	contextLeft float64
	// awaited is the key that hint asks to be pressed again.
	awaited, hint string
}

func (f *footer) await(key, hint string) { f.awaited, f.hint = key, hint }

// view is one line if all fits. In a narrow window the sandbox and the mode are
// the last to give way.
func (f *footer) view(t *render.Theme, vimMode string, width int) []string {
	join := func(parts ...string) string {
		separator := t.Muted.Render(" · ")
		if t.Spoken {
			separator = ", "
		}
		return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return ansi.StringWidth(part) == 0 }), separator)
	}
	width -= 2
	mode, box := join(f.modeName(t), t.Accent.Render(vimMode), t.Warn.Render(f.hint)), join(f.sandbox(t)...)
	place, usage := f.place(t, width), join(f.usage(t)...)
	if left, right := join(mode, place), join(box, usage); fits(left, right, width) {
		return []string{spread(left, right, width)}
	}
	lines := []string{spread(mode, box, width)}
	if !fits(mode, box, width) {
		lines = []string{" " + mode, " " + box}
	}
	if room := width - ansi.StringWidth(usage) - 2; room >= 12 {
		return append(lines, spread(f.place(t, room), usage, width))
	}
	return append(lines, " "+usage)
}

func fits(left, right string, width int) bool { return ansi.StringWidth(left+right)+2 <= width }

func spread(left, right string, width int) string {
	return " " + left + strings.Repeat(" ", max(1, width-ansi.StringWidth(left+right))) + right
}

func (f *footer) modeName(t *render.Theme) string {
	switch f.mode {
	case policy.Yolo:
		return t.Bad.Bold(true).Render("[YOLO MODE ENABLED]")
	case policy.AutoEdit:
		return t.Warn.Render("auto-edit mode")
	case policy.Plan:
		return t.Accent.Render("plan mode")
	}
	return t.Muted.Render("default mode")
}

func (f *footer) sandbox(t *render.Theme) (parts []string) {
	if f.Untrusted {
		parts = append(parts, t.Warn.Render("untrusted"))
	}
	switch {
	case f.Unsandboxed:
		return append(parts, t.Alarm.Render(" NO SANDBOX "))
	case f.Provider == "":
		return append(parts, t.Muted.Render("sandbox not started"))
	case f.Exposed:
		return append(parts, t.Good.Render(f.Provider+" sandbox"), t.Warn.Render(f.Network))
	}
	return append(parts, t.Good.Render(f.Provider+" sandbox"), t.Muted.Render(f.Network))
}

func (f *footer) place(t *render.Theme, width int) string {
	place := plain.Line(f.Folder, 1<<10)
	if f.Branch != "" {
		place += " (" + plain.Line(f.Branch, 24) + ")"
	}
	if excess := ansi.StringWidth(place) - width; excess > 0 {
		place = ansi.TruncateLeft(place, excess+1, "…")
	}
	return t.Muted.Render(place)
}

func (f *footer) usage(t *render.Theme) (parts []string) {
	if f.ContextFiles > 0 {
		parts = append(parts, t.Muted.Render(render.Count(f.ContextFiles, "context file")))
	}
	if f.MemoryBytes > 0 {
		parts = append(parts, t.Muted.Render(units.BytesSize(float64(f.MemoryBytes))))
	}
	style := t.Muted
	if f.contextLeft < 0.3 {
		style = t.Warn
	}
	return append(parts, t.Muted.Render(plain.Line(f.Model, 32)), style.Render(fmt.Sprintf("%.0f%% context left", 100*f.contextLeft)))
}
