import java.io.*;
import java.lang.management.*;
import java.net.*;
import java.nio.*;
import java.nio.channels.*;
import java.nio.file.*;
import java.util.zip.*;

/** What the JDK's own native libraries serve: files, zip, sockets and processes; and the MXBeans. */
public class Platform {
    public static void main(String[] arguments) throws Exception {
        Path file = Files.createTempFile("lagotto ", ".zip");
        try (ZipOutputStream zip = new ZipOutputStream(Files.newOutputStream(file))) {
            zip.putNextEntry(new ZipEntry("é.txt"));
            zip.write("line\n".repeat(1000).getBytes());
        }
        try (ZipFile zip = new ZipFile(file.toFile()); FileChannel channel = FileChannel.open(file)) {
            ZipEntry entry = zip.getEntry("é.txt");
            ByteBuffer mapped = channel.map(FileChannel.MapMode.READ_ONLY, 0, 8);
            System.out.println(zip.getInputStream(entry).readAllBytes().length + " " + entry.getCrc() + " " + mapped.getInt(1));
        }
        Files.delete(file);
        try { new FileInputStream(file.toFile()); } catch (FileNotFoundException e) { System.out.println(e.getClass()); }

        InetAddress loopback = InetAddress.getLoopbackAddress();
        try (ServerSocket server = new ServerSocket(0, 1, loopback); Socket client = new Socket(loopback, server.getLocalPort())) {
            client.getOutputStream().write(42);
            System.out.println(server.accept().getInputStream().read());
        }
        Process process = new ProcessBuilder("sh", "-c", "echo child; exit 4").start();
        System.out.println(new String(process.getInputStream().readAllBytes()) + process.waitFor());

        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        System.out.println(threads.getThreadInfo(Thread.currentThread().getId()).getThreadName() + " " + (threads.getCurrentThreadCpuTime() > 0));
        int lingering = 0;
        for (int i = 0; i < 200; i++) {
            Thread brief = new Thread(() -> {});
            brief.start();
            brief.join();
            for (long id : threads.getAllThreadIds()) if (id == brief.getId()) lingering++;
        }
        System.out.println(lingering + " " + System.getProperty("java.class.path"));
        Object[] locks = {new Object(), new Object()};
        var bothHoldOne = new java.util.concurrent.Phaser(2);
        for (int side : new int[] {0, 1}) {
            Thread thread = new Thread(() -> {
                synchronized (locks[side]) { bothHoldOne.arriveAndAwaitAdvance(); synchronized (locks[1 - side]) {} }
            }, "stuck");
            thread.setDaemon(true);
            thread.start();
        }
        while (threads.findDeadlockedThreads() == null) Thread.sleep(5);
        for (ThreadInfo info : threads.getThreadInfo(threads.findDeadlockedThreads(), true, true)) {
            System.out.println(info.getThreadState() + " " + info.getLockOwnerName() + " " + info.getLockedMonitors().length);
        }
        System.out.println(ManagementFactory.getRuntimeMXBean().getInputArguments() + " " + (ManagementFactory.getRuntimeMXBean().getUptime() > 0));
        System.out.println(ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed() < Runtime.getRuntime().maxMemory());
        System.out.println(ManagementFactory.getOperatingSystemMXBean().getAvailableProcessors() > 0);
    }
}
