package dev.ratelimit.spring.store.serialized;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.LongConsumer;
import java.util.function.LongSupplier;
import java.util.zip.CRC32C;

/**
 * A key's state as bytes: the format's version, a CRC-32C of the rest, the time of writing, and a row of numbers. Each
 * number has its sign in its lowest bit, and takes seven bits to a byte, lowest first, with the top bit set if more follow.
 */
final class StateBytes {

    static final byte FORMAT = 1;

    private static final int CHECKSUM = 1;
    private static final int TIME = CHECKSUM + Integer.BYTES;
    private static final int NUMBERS = TIME + Long.BYTES;

    private static final int LONGEST_NUMBER = 10;

    private StateBytes() {}

    /** Returns whether two states differ in more than their time of writing. */
    static boolean differ(byte[] one, byte[] other) {
        return !Arrays.equals(one, NUMBERS, one.length, other, NUMBERS, other.length);
    }

    private static int checksum(byte[] bytes) {
        CRC32C checksum = new CRC32C();
        checksum.update(bytes, TIME, bytes.length - TIME);
        return (int) checksum.getValue();
    }

    static final class Writer implements LongConsumer {

        private byte[] bytes = new byte[128];
        private int size = NUMBERS;

        @Override
        public void accept(long number) {
            if (size + LONGEST_NUMBER > bytes.length) {
                bytes = Arrays.copyOf(bytes, 2 * bytes.length);
            }
            long rest = (number << 1) ^ (number >> 63);
            for (; rest >>> 7 != 0; rest >>>= 7) {
                bytes[size++] = (byte) (rest | 0x80);
            }
            bytes[size++] = (byte) rest;
        }

        byte[] finish(long now) {
            byte[] whole = Arrays.copyOf(bytes, size);
            ByteBuffer.wrap(whole).put(FORMAT).putLong(TIME, now).putInt(CHECKSUM, checksum(whole));
            return whole;
        }
    }

    static final class Reader implements LongSupplier {

        final long writtenAt;

        private final ByteBuffer in;

        /** Throws {@link IllegalArgumentException}, naming the cause, unless a {@link Writer} made the bytes. */
        Reader(byte[] bytes) {
            in = ByteBuffer.wrap(bytes);
            if (bytes.length <= NUMBERS) {
                throw new IllegalArgumentException("it has only " + bytes.length + " bytes");
            }
            if (in.get() != FORMAT) {
                throw new IllegalArgumentException("it has format " + bytes[0] + " instead of " + FORMAT);
            }
            if (in.getInt() != checksum(bytes)) {
                throw new IllegalArgumentException("its checksum is wrong");
            }
            writtenAt = in.getLong();
        }

        @Override
        public long getAsLong() {
            long folded = 0;
            byte part = -1;
            for (int shift = 0; part < 0; shift += 7) {
                part = in.get();
                folded |= (part & 0x7FL) << shift;
            }
            return (folded >>> 1) ^ -(folded & 1);
        }
    }
}
