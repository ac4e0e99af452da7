// Socket calls that return at once. They queue no packet, so they serve any socket, whichever port it reports to.
#include "exports.h"
#include "port.h"

namespace anyloop {
namespace {

constexpr DWORD kSocketFlags = WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT;
// SIO_UDP_NETRESET, which MinGW's headers lack.
constexpr DWORD kUdpNetReset = _WSAIOW(IOC_VENDOR, 15);

char* Chars(Bytes bytes) { return reinterpret_cast<char*>(bytes.data); }
sockaddr* Sockaddr(Bytes bytes) { return reinterpret_cast<sockaddr*>(bytes.data); }
int Length(Bytes bytes) { return static_cast<int>(bytes.size < INT_MAX ? bytes.size : INT_MAX); }

int32_t Socket(CompletionPort* port, int32_t family, int32_t type) {
  const SOCKET socket = WSASocketW(family, type, 0, nullptr, 0, kSocketFlags);
  return socket == INVALID_SOCKET ? LastFailure() : port->Own(AsHandle(socket), Resource::Kind::kSocket);
}

int32_t AdoptSocket(CompletionPort* port, int32_t socket) {
  const HANDLE handle = AsHandle(AsSocket(socket));
  if (Resource::IsOwned(handle)) return Failure(ERROR_BUSY);
  if (const int32_t base = BaseSocket(socket); base < 0) return base;
  SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0);
  return port->Own(handle, Resource::Kind::kSocket);
}

// Gives a socket that nobody owns. `DuplicateHandle` would leave the provider's own count of handles wrong.
int32_t DuplicateSocket(int32_t socket) {
  WSAPROTOCOL_INFOW description;
  if (WSADuplicateSocketW(AsSocket(socket), GetCurrentProcessId(), &description) != 0) return LastFailure();
  const SOCKET copy =
      WSASocketW(FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, &description, 0, kSocketFlags);
  if (copy == INVALID_SOCKET) return LastFailure();
  SetHandleInformation(AsHandle(copy), HANDLE_FLAG_INHERIT, 0);
  return static_cast<int32_t>(copy);
}

int32_t Bind(int32_t socket, Slice address) {
  return Checked(bind(AsSocket(socket), Sockaddr(address), Length(address)));
}

int32_t Connect(int32_t socket, Slice address) {
  return Checked(connect(AsSocket(socket), Sockaddr(address), Length(address)));
}

int32_t Listen(int32_t socket, int32_t backlog) { return Checked(listen(AsSocket(socket), backlog)); }
int32_t Shutdown(int32_t socket) { return Checked(shutdown(AsSocket(socket), SD_SEND)); }
int32_t Receive(int32_t socket, Slice bytes) { return Checked(recv(AsSocket(socket), Chars(bytes), Length(bytes), 0)); }
int32_t Send(int32_t socket, Slice bytes) { return Checked(send(AsSocket(socket), Chars(bytes), Length(bytes), 0)); }

int32_t ReceiveFrom(int32_t socket, Bytes bytes, Bytes sender) {
  int length = Length(sender);
  return Checked(recvfrom(AsSocket(socket), Chars(bytes), Length(bytes), 0, Sockaddr(sender), &length));
}

int32_t SendTo(int32_t socket, Bytes bytes, Slice to) {
  return Checked(sendto(AsSocket(socket), Chars(bytes), Length(bytes), 0, Sockaddr(to), Length(to)));
}

int32_t AddressOf(int32_t socket, bool peer, Bytes address) {
  int length = Length(address);
  return Checked((peer ? getpeername : getsockname)(AsSocket(socket), Sockaddr(address), &length));
}

int32_t GetOption(int32_t socket, int32_t level, int32_t name, Bytes value) {
  int length = Length(value);
  return getsockopt(AsSocket(socket), level, name, Chars(value), &length) == 0 ? length : LastFailure();
}

int32_t SetOption(int32_t socket, int32_t level, int32_t name, Bytes value) {
  return Checked(setsockopt(AsSocket(socket), level, name, Chars(value), Length(value)));
}

int32_t SetNonBlocking(int32_t socket) {
  u_long on = 1;
  return Checked(ioctlsocket(AsSocket(socket), FIONBIO, &on));
}

int32_t SetKeepAlive(int32_t socket, int32_t silence, int32_t interval) {
  tcp_keepalive times{1, static_cast<ULONG>(silence), static_cast<ULONG>(interval)};
  return Control(AsSocket(socket), SIO_KEEPALIVE_VALS, &times);
}

// Whether an ICMP "port unreachable" makes a datagram socket's next call fail. An expired hop limit never does, as on
// Unix. Either switch may be missing from a provider.
void ReportRefusals(int32_t socket, bool on) {
  BOOL refusals = on, expiries = FALSE;
  Control(AsSocket(socket), SIO_UDP_CONNRESET, &refusals);
  Control(AsSocket(socket), kUdpNetReset, &expiries);
}

// Makes a refused connect fail at the first refusal. Only for Windows 10 from version 1709 on.
void SendOneSyn(int32_t socket) {
  TCP_INITIAL_RTO_PARAMETERS retries{TCP_INITIAL_RTO_UNSPECIFIED_RTT, TCP_INITIAL_RTO_NO_SYN_RETRANSMISSIONS};
  Control(AsSocket(socket), SIO_TCP_INITIAL_RTO, &retries);
}

int32_t WasReset(int32_t socket) {
  WSAPOLLFD poll{AsSocket(socket), POLLRDNORM, 0};
  return WSAPoll(&poll, 1, 0) == 1 && (poll.revents & POLLERR) != 0;
}

// Fills `progress` as src/addon.ts describes. Windows 10 before 1703 does not know how, nor does wine.
int32_t SendProgress(int32_t socket, Ints progress) {
  if (progress.size < 3) return Failure(ERROR_INSUFFICIENT_BUFFER);
  DWORD version = 0;
  TCP_INFO_v0 tcp;
  if (const int32_t failure = Control(AsSocket(socket), SIO_TCP_INFO, &version, &tcp); failure < 0) return failure;
  if (tcp.State == TCPSTATE_CLOSED) return Failure(WSAENOTCONN);
  // `BytesRetrans` has only 32 bits, so no more of the difference can be trusted.
  progress[0] = static_cast<int32_t>(tcp.BytesOut - tcp.BytesRetrans);
  progress[1] = static_cast<int32_t>(tcp.BytesInFlight);
  progress[2] = tcp.SndWnd >= tcp.Mss;
  return 0;
}

}  // namespace

void ExportSockets(Napi::Object exports) {
  Export<Socket>(exports, "socket");
  Export<AdoptSocket>(exports, "adoptSocket");
  Export<DuplicateSocket>(exports, "duplicateSocket");
  Export<Bind>(exports, "bind");
  Export<Connect>(exports, "connect");
  Export<Listen>(exports, "listen");
  Export<Shutdown>(exports, "shutdown");
  Export<Receive>(exports, "receive");
  Export<Send>(exports, "send");
  Export<ReceiveFrom>(exports, "receiveFrom");
  Export<SendTo>(exports, "sendTo");
  Export<AddressOf>(exports, "addressOf");
  Export<GetOption>(exports, "getOption");
  Export<SetOption>(exports, "setOption");
  Export<SetNonBlocking>(exports, "setNonBlocking");
  Export<SetKeepAlive>(exports, "setKeepAlive");
  Export<ReportRefusals>(exports, "reportRefusals");
  Export<SendOneSyn>(exports, "sendOneSyn");
  Export<WasReset>(exports, "wasReset");
  Export<SendProgress>(exports, "sendProgress");

  ANYLOOP_EXPORT_CONSTANT(exports, SOCK_STREAM);
  ANYLOOP_EXPORT_CONSTANT(exports, SOCK_DGRAM);
  ANYLOOP_EXPORT_CONSTANT(exports, SOL_SOCKET);
  ANYLOOP_EXPORT_CONSTANT(exports, SO_BROADCAST);
  ANYLOOP_EXPORT_CONSTANT(exports, SO_EXCLUSIVEADDRUSE);
  ANYLOOP_EXPORT_CONSTANT(exports, SO_KEEPALIVE);
  ANYLOOP_EXPORT_CONSTANT(exports, SO_LINGER);
  ANYLOOP_EXPORT_CONSTANT(exports, SO_RCVBUF);
  ANYLOOP_EXPORT_CONSTANT(exports, SO_REUSEADDR);
  ANYLOOP_EXPORT_CONSTANT(exports, SO_SNDBUF);
  ANYLOOP_EXPORT_CONSTANT(exports, SO_TYPE);
  ANYLOOP_EXPORT_CONSTANT(exports, IPPROTO_TCP);
  ANYLOOP_EXPORT_CONSTANT(exports, TCP_NODELAY);
  ANYLOOP_EXPORT_CONSTANT(exports, IPPROTO_IP);
  ANYLOOP_EXPORT_CONSTANT(exports, IP_ADD_MEMBERSHIP);
  ANYLOOP_EXPORT_CONSTANT(exports, IP_DROP_MEMBERSHIP);
  ANYLOOP_EXPORT_CONSTANT(exports, IP_MULTICAST_IF);
  ANYLOOP_EXPORT_CONSTANT(exports, IP_MULTICAST_LOOP);
  ANYLOOP_EXPORT_CONSTANT(exports, IP_MULTICAST_TTL);
  ANYLOOP_EXPORT_CONSTANT(exports, IP_TTL);
  ANYLOOP_EXPORT_CONSTANT(exports, IPPROTO_IPV6);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_ADD_MEMBERSHIP);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_DROP_MEMBERSHIP);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_MULTICAST_HOPS);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_MULTICAST_IF);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_MULTICAST_LOOP);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_UNICAST_HOPS);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_V6ONLY);
}

}  // namespace anyloop
