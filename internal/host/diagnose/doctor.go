// Package diagnose tries each thing that a run depends on, the way a run would.
package diagnose

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"iflow/internal/host/model"
	"iflow/internal/host/sandbox"
	"iflow/internal/host/task"
	"iflow/internal/host/workspace"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
)

// patience bounds the wait for the model. A local one may have to be loaded first.
const patience = 2 * time.Minute

// Status is how a check ended.
type Status string

// A skipped check depends on one that failed, or is about something switched off.
const (
	OK      Status = "ok"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Finding is the outcome of one check. Its text is not safe to show as it is.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Remedy is set for every failure.
	Remedy string `json:"remedy,omitempty"`
}

// Examine makes the checks and reports each as it ends. If the settings did not
// load, unloaded says why, and options is not used.
func Examine(ctx context.Context, options sandbox.Options, unloaded error, report func(Finding)) {
	d := doctor{options, report}
	if unloaded != nil {
		d.fail("settings", unloaded, "correct the file or variable that is named")
		d.skip("the settings do not load", "endpoint", "key", "tool calling", "sandbox", "store")
		return
	}
	d.settings()
	d.model(ctx)
	d.sandbox(ctx)
	d.store(ctx)
}

type doctor struct {
	sandbox.Options
	report func(Finding)
}

func (d doctor) pass(check, detail string) {
	d.report(Finding{Check: check, Status: OK, Detail: detail})
}

func (d doctor) skip(why string, checks ...string) {
	for _, check := range checks {
		d.report(Finding{Check: check, Status: Skipped, Detail: why})
	}
}

// fail takes the error's own hint as the remedy, if it has one.
func (d doctor) fail(check string, err error, remedy string) {
	cause, remedy := hint.Split(hint.Or(err, remedy))
	d.report(Finding{check, Failed, cause, remedy})
}

func (d doctor) settings() {
	_, warnings, err := d.Config.Policy()
	for _, warning := range warnings {
		d.Notices.Warn(warning)
	}
	if err == nil {
		err = d.Config.CheckTrust()
	}
	if err != nil {
		d.fail("settings", err, "correct the policy file that is named")
		return
	}
	d.pass("settings", fmt.Sprintf("they load, as do the policies; this folder is %s", d.Config.Trust.Level))
}

// model judges the endpoint, the key and tool calling by one request.
func (d doctor) model(ctx context.Context) {
	endpoint, err := d.Config.Endpoint()
	var reply model.Response
	if err == nil {
		reply, err = d.askForACall(ctx)
	}
	if err != nil && !errors.Is(err, model.ErrAuth) && !errors.Is(err, model.ErrNoToolCalls) {
		d.fail("endpoint", err, "check IFLOW_BASE_URL and IFLOW_MODEL_NAME, and the server's log")
		d.skip("the endpoint does not work", "key", "tool calling")
		return
	}
	d.pass("endpoint", "it answers")

	switch {
	case errors.Is(err, model.ErrAuth):
		d.fail("key", err, "check IFLOW_API_KEY")
		d.skip("the key is refused", "tool calling")
		return
	case endpoint.APIKey == "" && endpoint.FetchKey == nil:
		d.pass("key", "the server needs none")
	default:
		d.pass("key", "it is accepted")
	}

	if err == nil && len(reply.Message.Calls) == 0 {
		err = fmt.Errorf("%s was told to call a tool, and said %.200q", endpoint.Model, reply.Message.Text)
	}
	if err != nil {
		d.fail("tool calling", err, "choose a model that can call tools in IFLOW_MODEL_NAME, and enable the server's parser for them")
		return
	}
	d.pass("tool calling", endpoint.Model+" called a tool")
}

func (d doctor) askForACall(ctx context.Context) (model.Response, error) {
	client, err := task.Connect(d.Config, "doctor")
	if err != nil {
		return model.Response{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ping := chat.Tool{Name: "ping", Description: "Shows that tools work.",
		Parameters: json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}`)}
	reply, err := client.Complete(ctx, model.Request{OnNotice: d.Notices.Say,
		Brief:    chat.Brief{System: "This is a test of the connection.", Tools: []chat.Tool{ping}},
		Messages: []chat.Message{{Role: chat.User, Text: `Call the tool "ping" with the text "hello".`}}})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("there was no answer within %s", patience)
	}
	return reply, err
}

func (d doctor) sandbox(ctx context.Context) {
	if d.Config.Sandbox.Choice.Off {
		d.skip("it is switched off", "sandbox")
		return
	}
	options := d.Options
	options.Workspace = workspace.New(workspace.Options{Config: d.Config, Notices: d.Notices, ReadOnly: "iflow doctor changes nothing"})
	options.NoDownload = true
	box, err := sandbox.Start(ctx, options)
	if errors.Is(err, sandbox.ErrNoImage) {
		d.skip("the engine answers, but lacks the image; the first run downloads it, and so does iflow sandbox run true", "sandbox")
		return
	}
	if err != nil {
		d.fail("sandbox", err, "see iflow sandbox status, and choose a usable provider with -s")
		return
	}
	defer box.Close()
	status, err := box.Exec(ctx, link.Command{Argv: []string{"sh", "-c", "exit 0"}}, link.Stdio{Out: io.Discard, Err: io.Discard})
	if err == nil && status != 0 {
		err = fmt.Errorf("its shell ends with status %d", status)
	}
	if err != nil {
		d.fail("sandbox", err, "choose an image that has a shell with --sandbox-image")
		return
	}
	d.pass("sandbox", box.Plan().Provider.Name+" starts and runs a command")
}

func (d doctor) store(ctx context.Context) {
	if !d.Config.Records.Checkpoints {
		d.skip("checkpoints are switched off", "store")
		return
	}
	store, history := workspace.OpenStore(d.Config), d.Config.Project.History()
	done := d.Notices.Waiting(store.Progress("checking the checkpoints"))
	err := store.Check(ctx)
	done()
	if unfinished := store.Unfinished(); err == nil && unfinished != "" {
		err = errors.New(unfinished)
	}
	if closing := store.Close(); err == nil {
		err = closing
	}
	if err != nil {
		d.fail("store", err, "see that "+history+" is yours and its disk has room; if data is damaged, iflow checkpoint verify mends what it can")
		return
	}
	d.pass("store", "checkpoints can be saved in "+history)
}
