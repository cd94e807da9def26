import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.zip.Deflater;

/** 64 threads compress direct buffers, which the collector's thread frees. */
public class Packets {
    static long pack(int seed) {
        var draw = new Random(seed);
        long total = 0;
        for (int i = 0; i < 20; i++) {
            var packet = ByteBuffer.allocateDirect(100 + draw.nextInt(64 << draw.nextInt(12)));
            var deflater = new Deflater(1);
            deflater.setInput(packet);
            deflater.finish();
            total += deflater.deflate(ByteBuffer.allocateDirect(4096));
            deflater.end();
        }
        return total;
    }

    public static void main(String[] arguments) throws Exception {
        var threads = Executors.newFixedThreadPool(64);
        var tasks = new ArrayList<Callable<Long>>();
        for (int i = 0; i < 6 * Integer.parseInt(arguments[0]); i++) {
            int seed = i;
            tasks.add(() -> pack(seed));
        }
        long total = 0;
        for (var result : threads.invokeAll(tasks))
            total += result.get();
        System.gc();
        System.out.println(total);
        System.in.read();
        threads.shutdown();
    }
}
