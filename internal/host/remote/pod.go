package remote

// This file is the pod that is asked for. It has the fields of the Kubernetes API that iflow sets or reads.

import (
	"fmt"

	"iflow/internal/guest/pod"
	"iflow/internal/shared/reexec"
)

// Resources are a container's, such as {"limits": {"memory": "4Gi"}}.
type Resources struct {
	Requests map[string]string `json:"requests,omitempty"`
	Limits   map[string]string `json:"limits,omitempty"`
}

// Pod is one of the Kubernetes API.
type Pod struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name        string            `json:"name"`
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec   podSpec   `json:"spec"`
	Status podStatus `json:"status,omitzero"`
}

type podSpec struct {
	Containers     []container       `json:"containers"`
	InitContainers []container       `json:"initContainers,omitempty"`
	Volumes        []volume          `json:"volumes"`
	Hostname       string            `json:"hostname"`
	RestartPolicy  string            `json:"restartPolicy"`
	Grace          int               `json:"terminationGracePeriodSeconds"`
	Token          bool              `json:"automountServiceAccountToken"`
	ServiceLinks   bool              `json:"enableServiceLinks"`
	HostNetwork    bool              `json:"hostNetwork,omitempty"`
	NodeSelector   map[string]string `json:"nodeSelector,omitempty"`
	RuntimeClass   string            `json:"runtimeClassName,omitempty"`
}

type container struct {
	Name      string        `json:"name"`
	Image     string        `json:"image"`
	Command   []string      `json:"command"`
	Mounts    []volumeMount `json:"volumeMounts"`
	Resources Resources     `json:"resources,omitzero"`
	Security  security      `json:"securityContext"`
}

type security struct {
	User         uint32 `json:"runAsUser"`
	Group        uint32 `json:"runAsGroup"`
	NonRoot      bool   `json:"runAsNonRoot"`
	Escalates    bool   `json:"allowPrivilegeEscalation"`
	ReadOnly     bool   `json:"readOnlyRootFilesystem"`
	Capabilities struct {
		Drop []string `json:"drop"`
	} `json:"capabilities"`
	Seccomp struct {
		Type string `json:"type"`
	} `json:"seccompProfile"`
}

type volume struct {
	Name     string    `json:"name"`
	EmptyDir *struct{} `json:"emptyDir,omitempty"`
}

type volumeMount struct {
	Name string `json:"name"`
	Path string `json:"mountPath"`
}

// cause is how Kubernetes says why.
type cause struct{ Reason, Message string }

func (c cause) String() string { return fmt.Sprintf("%s: %s", c.Reason, c.Message) }

type podStatus struct {
	cause
	Phase      string
	Conditions []struct {
		cause
		Status string
	}
	ContainerStatuses []struct {
		State struct{ Waiting, Terminated *cause }
	}
}

// ownLabel marks all of iflow's pods.
const ownLabel, ownValue = "app.kubernetes.io/managed-by", "iflow"

// holder is process 1 until the guest has arrived. It gives up when nothing has come for
// half a minute or so, since the host may have been killed.
const holder = `cd ` + pod.Dir + ` && mkfifo arrived || exit
(last=-; while sleep 25 && now=$(wc -c 2>/dev/null <guest; :) && [ "$now" != "$last" ]; do last=$now; done; rm -f guest; echo >arrived) &
read -r _ <arrived; exec ./guest ` + reexec.Warden

// Pod returns one that the restricted level admits, with an empty and writable folder at each of some paths.
func (c Cluster) Pod(name, image string, uid, gid uint32, folders []string) Pod {
	box := container{Name: "sandbox", Image: image, Command: []string{"sh", "-c", holder}, Resources: c.Resources,
		Security: security{User: uid, Group: gid, NonRoot: true, ReadOnly: true}}
	box.Security.Capabilities.Drop, box.Security.Seccomp.Type = []string{"ALL"}, "RuntimeDefault"
	p := Pod{APIVersion: "v1", Kind: "Pod", Spec: podSpec{Hostname: "sandbox", RestartPolicy: "Never", NodeSelector: c.NodeSelector, RuntimeClass: c.RuntimeClass}}
	p.Metadata.Name, p.Metadata.Labels = name, map[string]string{ownLabel: ownValue, "sidecar.istio.io/inject": "false"}
	p.Metadata.Annotations = map[string]string{"linkerd.io/inject": "disabled"}
	for i, folder := range folders {
		name := fmt.Sprint("folder-", i)
		p.Spec.Volumes, box.Mounts = append(p.Spec.Volumes, volume{name, &struct{}{}}), append(box.Mounts, volumeMount{name, folder})
	}
	p.Spec.Containers = []container{box}
	return p
}

// added says what a cluster's admission has put into a pod that would break a promise, if anything.
func (p Pod) added() string {
	for _, v := range p.Spec.Volumes {
		if v.EmptyDir == nil {
			return fmt.Sprintf("the volume %q, which may hold a credential", v.Name)
		}
	}
	if len(p.Spec.Containers)+len(p.Spec.InitContainers) > 1 || p.Spec.HostNetwork {
		return "another container or the node's network, which would be a way out by the loopback"
	}
	return ""
}
