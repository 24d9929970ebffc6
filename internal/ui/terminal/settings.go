package terminal

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"iflow/internal/host/config"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/words"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
)

// save writes one of the user's settings, and warns if something stronger sets it too.
func (a *app) save(key, value string) error {
	if err := a.cfg().Save(key, value); err != nil {
		return err
	}
	if old, _ := a.cfg().Get(key); !old.IsDefault() && !strings.Contains(old.Origin, a.cfg().UserFile()) {
		a.warn(fmt.Sprintf("%s is also set by %s, which may prevail at the next start", key, a.tilde(old.Origin)))
	}
	return nil
}

// keep saves a setting that is already in effect.
func (a *app) keep(key, value string) error {
	err := a.save(key, value)
	if err == nil {
		a.note(fmt.Sprintf("%s is now %q.", key, value))
	}
	return err
}

func (a *app) settings(ctx context.Context, args string) error {
	saved, err := a.cfg().Reload()
	if err != nil {
		return err
	}
	key, value := words.First(args)
	if key == "" {
		var offers []offer[string]
		for _, v := range saved.List() {
			offers = append(offers, choice(v.Key, v.Key, v.Text))
		}
		if key, err = choose(ctx, a, screen.Question{Title: "Settings", Expected: true}, offers...); err != nil {
			return err
		}
	}
	setting, err := saved.Get(key)
	switch {
	case err != nil:
		return err
	case setting.Key == "apiKey":
		return a.auth(ctx, "")
	case value == "":
		if value, err = a.askValue(ctx, setting); err != nil || value == setting.Text {
			return err
		}
	}
	if err := a.save(key, value); err != nil {
		return err
	}
	changed, err := a.cfg().Reload()
	if err != nil {
		return err
	}
	when := "applies from the next start"
	if changed.UI != saved.UI {
		a.ui, when = changed.UI, "applies now"
	}
	a.note(fmt.Sprintf("%s is saved in %s, and %s.", key, a.tilde(a.cfg().UserFile()), when))
	return nil
}

func (a *app) askValue(ctx context.Context, setting config.Value) (string, error) {
	q := screen.Question{Title: setting.Key, Expected: true, Body: prose("Set by: " + a.tilde(setting.Origin))}
	if q.Default = slices.Index([]string{"true", "false"}, setting.Text); q.Default >= 0 && setting.Key != "sandbox" {
		return choose(ctx, a, q, choice("true", "true", ""), choice("false", "false", ""))
	}
	q.Text = setting.Text
	return a.askText(ctx, q)
}

func (a *app) vim(context.Context, string) error {
	a.ui.VimMode = !a.ui.VimMode
	return a.keep("vimMode", strconv.FormatBool(a.ui.VimMode))
}

func (a *app) theme(ctx context.Context, name string) (err error) {
	if name == "" {
		var offers []offer[string]
		for _, name := range render.Themes() {
			offers = append(offers, choice(name, name, ""))
		}
		q := screen.Question{Title: "Which theme?", Expected: true, Default: slices.Index(render.Themes(), a.ui.Theme),
			Body: prose("Each follows the terminal's background. To say which it is: /theme GitHub Light")}
		if name, err = choose(ctx, a, q, offers...); err != nil {
			return err
		}
	}
	if _, known := render.NewTheme(name, true); !known {
		return unknownTheme(name)
	}
	a.ui.Theme = name
	return a.keep("theme", name)
}

func unknownTheme(name string) error {
	return hint.Errorf("theme %q: there is none of that name", name).Try("use one of %s, perhaps with Dark or Light after it", strings.Join(render.Themes(), ", "))
}
