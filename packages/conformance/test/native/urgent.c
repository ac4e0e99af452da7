// urgent <port>
// Sends a million a's to a loopback port, then one byte of urgent data, then a million b's.
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static char bulk[1000000];

static int SendBulk(int fd, char letter) {
  memset(bulk, letter, sizeof bulk);
  return send(fd, bulk, sizeof bulk, 0) == sizeof bulk;
}

int main(int count, char** arguments) {
  if (count != 2) return 2;
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  const struct sockaddr_in to = {
      .sin_family = AF_INET, .sin_port = htons(atoi(arguments[1])), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  if (connect(fd, (const struct sockaddr*)&to, sizeof to) != 0) return 1;
  return SendBulk(fd, 'a') && send(fd, "!", 1, MSG_OOB) == 1 && SendBulk(fd, 'b') ? 0 : 1;
}
