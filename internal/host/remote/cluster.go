package remote

// This file drives a cluster through kubectl, which reads the user's kubeconfig as it is.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"iflow/internal/host/program"
	"iflow/internal/shared/hint"
)

// Cluster is the user's settings for one.
type Cluster struct {
	Context, Namespace, RuntimeClass string
	NodeSelector                     map[string]string
	Resources                        Resources
	// Patience is how long a pod may take to run.
	Patience time.Duration
}

// answerTimeout is how long the API server may take over one request.
const answerTimeout = 20 * time.Second

// Kubectl is the client for one namespace of one cluster.
type Kubectl struct {
	program.Program
	// Place names those.
	Place string
	// patience is for a pod to run, and answer for one request.
	patience, answer time.Duration
}

// Connect fixes the context and the namespace, since the user may switch theirs during a run. It asks the cluster nothing.
func (c Cluster) Connect(ctx context.Context, cli program.Program) (Kubectl, error) {
	k := Kubectl{Program: cli, patience: c.Patience, answer: answerTimeout}
	var current struct {
		Contexts []struct {
			Name    string
			Context struct{ Namespace string }
		}
	}
	text, err := k.ask(ctx, "config", "view", "--minify", "--output=json", "--context="+c.Context)
	if err == nil {
		err = json.Unmarshal([]byte(text), &current)
	}
	name, namespace := c.Context, c.Namespace
	inPod := c.Context == "" && slices.ContainsFunc(cli.Env, func(entry string) bool { return strings.HasPrefix(entry, "KUBERNETES_SERVICE_HOST=") })
	if err == nil && len(current.Contexts) == 1 {
		name, namespace = current.Contexts[0].Name, cmp.Or(namespace, current.Contexts[0].Context.Namespace, "default")
		k.Argv = k.With("--context=" + name)
	} else if !inPod { // where kubectl uses the pod's own account
		return k, hint.Errorf("your kubeconfig names no cluster: %w", err).Try(`choose one with "kubectl config use-context", or set kubernetes.context`)
	}
	if namespace != "" {
		k.Argv = k.With("--namespace=" + namespace)
	}
	k.Place = fmt.Sprintf("the namespace %s of %s", cmp.Or(namespace, "of this pod"), cmp.Or(name, "this cluster"))
	return k, nil
}

func (k Kubectl) ask(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, k.answer, fmt.Errorf("the cluster has not answered within %v", k.answer))
	defer cancel()
	return k.Output(ctx, args...)
}

const rightsHint = "ask for a role with create, get, list, watch and delete on pods, and create and get on pods/exec; or set kubernetes.namespace to one where you have that"

// Explain adds the remedy to what kubectl has said.
func (k Kubectl) Explain(err error) error {
	for _, known := range []struct{ words, remedy string }{
		{"exceeded quota", "wait for other pods to end, run fewer tasks at once, or lower kubernetes.resources"},
		{"failed quota", "give the pod what the quota asks for in kubernetes.resources"},
		{" cannot ", rightsHint},
		{"PodSecurity", "unset SANDBOX_SET_UID_GID, or name ids other than root's"},
		{"RuntimeClass", `set kubernetes.runtimeClass to one that "kubectl get runtimeclass" lists`},
		{`namespaces "`, "create the namespace, or correct kubernetes.namespace"},
		{"quantit", `write kubernetes.resources as in {"limits": {"cpu": "2", "memory": "4Gi"}}`},
		{"executable file not found", "choose an image that has sh, head and the other usual tools"},
	} {
		if strings.Contains(err.Error(), known.words) {
			return hint.Or(err, known.remedy)
		}
	}
	return hint.Or(err, `see whether "kubectl get pods" works in `+k.Place)
}

// Check asks whether the user has the rights that a sandbox needs.
func (k Kubectl) Check(ctx context.Context) error {
	for _, right := range []string{"create pods", "list pods", "watch pods", "delete pods", "create pods --subresource=exec"} {
		if answer, err := k.ask(ctx, append([]string{"auth", "can-i"}, strings.Fields(right)...)...); strings.HasPrefix(answer, "no") {
			return hint.Errorf("you may not %s in %s", strings.Replace(right, " --subresource=", "/", 1), k.Place).Try(rightsHint)
		} else if err != nil {
			return k.Explain(err)
		}
	}
	return nil
}

// Create makes the pod in a file, and returns once it runs.
func (k Kubectl) Create(ctx context.Context, name, file string) error {
	// Validation would fetch the cluster's schema first.
	if _, err := k.ask(ctx, "create", "--validate=false", "--filename="+file); err != nil {
		return k.Explain(err)
	}
	waiting, stop := context.WithTimeout(ctx, k.patience)
	defer stop()
	states, printed := io.Pipe()
	defer states.Close()
	go func() {
		// A list is watched from where it ends. Given a name, kubectl drops what changes between its two requests.
		err := k.Stream(waiting, printed, "get", "pods", "--field-selector=metadata.name="+name, "--watch", "--output-watch-events", "--output=json")
		printed.CloseWithError(cmp.Or(err, errors.New("the cluster has stopped telling how the pod is")))
	}()

	var pod Pod
	for decoder := json.NewDecoder(states); ; {
		var event struct {
			Type   string
			Object Pod
		}
		switch err := decoder.Decode(&event); {
		case ctx.Err() != nil:
			return ctx.Err()
		case waiting.Err() != nil:
			return pod.late(k.patience)
		case err != nil:
			return k.Explain(err)
		case event.Type == "DELETED":
			return hint.Errorf("the pod was deleted before it ran").Try(`"kubectl get events" may say why`)
		}
		pod = event.Object
		if err := pod.failure(); err != nil {
			return k.Explain(err)
		} else if pod.Status.Phase == "Running" {
			return nil
		}
	}
}

// failure says why a pod will never be fit to use, if so.
func (p Pod) failure() error {
	if added := p.added(); added != "" {
		return hint.Errorf("the cluster has given the pod %s", added).Try("set kubernetes.namespace to one that its admission webhooks leave alone")
	}
	for _, status := range p.Status.ContainerStatuses {
		switch waiting, ended := status.State.Waiting, status.State.Terminated; {
		case ended != nil:
			return hint.Errorf("the pod has ended at its start: %s", ended).Try("choose an image that has sh, head and the other usual tools")
		case waiting == nil || strings.Contains(waiting.Message, "QPS exceeded"):
		case strings.Contains(waiting.Reason, "Image"):
			return hint.Errorf("the image %s cannot be pulled: %s", p.Spec.Containers[0].Image, waiting).
				Try("name one that the nodes can pull with --sandbox-image; a private one needs imagePullSecrets on the namespace's default service account")
		case strings.HasSuffix(waiting.Reason, "Error"):
			return fmt.Errorf("the pod cannot start: %s", waiting)
		}
	}
	if p.Status.Phase == "Failed" {
		return fmt.Errorf("the pod has failed: %s", p.Status.cause)
	}
	return nil
}

func (p Pod) late(patience time.Duration) error {
	for _, condition := range p.Status.Conditions {
		if condition.Reason == "Unschedulable" {
			return hint.Errorf("no node has taken the pod within %v: %s", patience, condition.Message).
				Try("ask for less in kubernetes.resources or kubernetes.nodeSelector, or raise kubernetes.startTimeout if the cluster adds nodes")
		}
	}
	return hint.Errorf("the pod is not running after %v", patience).Try(`raise kubernetes.startTimeout if its image is large; "kubectl get events" may say more`)
}

// Exec returns the command that runs another in a pod. Attaching would copy the link into the pod's log.
func (k Kubectl) Exec(name string, argv []string) []string {
	return k.With(append([]string{"exec", "--stdin", "--quiet", name, "--container=sandbox", "--"}, argv...)...)
}

// Delete returns the command that removes a pod. With no grace, that does not wait for its node.
func (k Kubectl) Delete(name string) []string {
	return k.With("delete", "pod", name, "--ignore-not-found", "--wait=false")
}

// Prune removes iflow's pods that have ended, and returns their names.
func (k Kubectl) Prune(ctx context.Context) ([]string, error) {
	names, err := k.ask(ctx, "delete", "pods", "--selector="+ownLabel+"="+ownValue, "--field-selector=status.phase!=Running,status.phase!=Pending", "--wait=false", "--output=name")
	if err != nil {
		return nil, k.Explain(err)
	}
	return strings.Fields(names), nil
}
