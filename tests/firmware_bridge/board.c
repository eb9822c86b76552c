/* A simulated Arduino Uno with two wheel sensors, for Python to step through ctypes. */
#include <stdlib.h>
#include <string.h>

#include "avr_ioport.h"
#include "avr_uart.h"
#include "sim_avr.h"
#include "sim_cycle_timers.h"
#include "sim_elf.h"

#define HZ 16000000
#define WHEEL_STEP_US 500
#define QUEUE_BYTES 65536

typedef struct {
  avr_t *avr;
  double pulses_per_s[2], phase[2];
  int uart_full, to_board, fed, from_board;
  uint8_t in[QUEUE_BYTES], out[QUEUE_BYTES];
} board;

static avr_irq_t *uart(board *b, int line) {
  return avr_io_getirq(b->avr, AVR_IOCTL_UART_GETIRQ('0'), line);
}

static void on_output(avr_irq_t *irq, uint32_t value, void *self) {
  board *b = self;
  if (b->from_board < QUEUE_BYTES) b->out[b->from_board++] = value;
}

static void on_room(avr_irq_t *irq, uint32_t value, void *self) { ((board *)self)->uart_full = 0; }
static void on_full(avr_irq_t *irq, uint32_t value, void *self) { ((board *)self)->uart_full = value; }
static void skip_sleep(avr_t *avr, avr_cycle_count_t cycles) {}

/* Arduino pins 0 to 7 are port D. */
void board_input(board *b, int pin, int level) {
  avr_raise_irq(avr_io_getirq(b->avr, AVR_IOCTL_IOPORT_GETIRQ('D'), pin), level);
}

/* Arduino pins 8 to 13 are port B. */
int board_output(board *b, int pin) {
  avr_ioport_state_t state;
  avr_ioctl(b->avr, AVR_IOCTL_IOPORT_GETSTATE('B'), &state);
  return (state.port & state.ddr) >> (pin - 8) & 1;
}

static avr_cycle_count_t step(avr_t *avr, avr_cycle_count_t when, void *self) {
  board *b = self;
  for (int wheel = 0; wheel < 2; wheel++) {
    b->phase[wheel] += b->pulses_per_s[wheel] * WHEEL_STEP_US / 1e6;
    b->phase[wheel] -= (int)b->phase[wheel];
    board_input(b, 2 + wheel, b->phase[wheel] < 0.5);
  }
  while (b->fed < b->to_board && !b->uart_full)
    avr_raise_irq(uart(b, UART_IRQ_INPUT), b->in[b->fed++]);
  if (b->fed == b->to_board) b->fed = b->to_board = 0;
  return when + WHEEL_STEP_US * (HZ / 1000000);
}

board *board_open(const char *path) {
  elf_firmware_t firmware = {0};
  uint32_t uart_flags = 0;
  board *b = calloc(1, sizeof *b);
  if (elf_read_firmware(path, &firmware)) return NULL;
  firmware.frequency = HZ;
  b->avr = avr_make_mcu_by_name("atmega328p");
  avr_init(b->avr);
  avr_load_firmware(b->avr, &firmware);
  b->avr->sleep = skip_sleep;
  avr_ioctl(b->avr, AVR_IOCTL_UART_SET_FLAGS('0'), &uart_flags);
  avr_irq_register_notify(uart(b, UART_IRQ_OUTPUT), on_output, b);
  avr_irq_register_notify(uart(b, UART_IRQ_OUT_XON), on_room, b);
  avr_irq_register_notify(uart(b, UART_IRQ_OUT_XOFF), on_full, b);
  avr_cycle_timer_register_usec(b->avr, WHEEL_STEP_US, step, b);
  return b;
}

void board_wheels(board *b, double left, double right) {
  b->pulses_per_s[0] = left;
  b->pulses_per_s[1] = right;
}

/* Queues `in` for the UART, runs until `seconds` after power-up, and returns what was sent. */
int board_run(board *b, double seconds, const uint8_t *in, int count, uint8_t *out) {
  if (b->to_board + count <= QUEUE_BYTES) {
    memcpy(b->in + b->to_board, in, count);
    b->to_board += count;
  }
  b->from_board = 0;
  while (b->avr->cycle < seconds * HZ)
    if (avr_run(b->avr) >= cpu_Done) return -1;
  memcpy(out, b->out, b->from_board);
  return b->from_board;
}
