// Package pod takes the network away from a Kubernetes pod, from inside and without privileges.
// A cluster may accept a NetworkPolicy and not enforce it, and a restricted pod cannot make a
// namespace.
//
// The guest calls [Confine], and from then on neither it nor its commands can make an internet
// socket. Where one asks for a TCP socket, the kernel turns to process 1, the warden. That makes
// the socket, binds it to the loopback, and hands it over. Undoing the binding takes a capability.
// UDP stays refused, since a datagram can name an interface of its own.
//
// The warden also ends the pod, once the guest has gone or the host has fallen silent.
package pod

// Dir is the folder that has the guest's program and the warden's socket.
const Dir = "/run/iflow"
