<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.ratelimit</groupId>
    <artifactId>ratelimit-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>ratelimit-core</artifactId>
  <description>Five rate limiting algorithms behind one small API, with no dependencies.</description>

  <properties>
    <module.name>dev.ratelimit</module.name>
  </properties>

  <dependencies>
    <dependency>
      <groupId>com.bucket4j</groupId>
      <artifactId>bucket4j_jdk17-core</artifactId>
      <version>${bucket4j.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.jetbrains.lincheck</groupId>
      <artifactId>lincheck</artifactId>
      <version>3.7</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <profiles>
    <!-- mvn -pl ratelimit-core -Pstress test -->
    <profile>
      <id>stress</id>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-surefire-plugin</artifactId>
            <configuration>
              <argLine>-Xmx1g</argLine>
              <systemPropertyVariables>
                <stress>true</stress>
              </systemPropertyVariables>
            </configuration>
          </plugin>
        </plugins>
      </build>
    </profile>

    <!-- mvn -pl ratelimit-core -Pmutation test-compile; the report is in target/pit-reports. -->
    <profile>
      <id>mutation</id>
      <build>
        <plugins>
          <plugin>
            <groupId>org.pitest</groupId>
            <artifactId>pitest-maven</artifactId>
            <version>1.30.2</version>
            <dependencies>
              <dependency>
                <groupId>org.pitest</groupId>
                <artifactId>pitest-junit5-plugin</artifactId>
                <version>1.2.3</version>
              </dependency>
            </dependencies>
            <configuration>
              <!-- Lincheck rewrites the same classes that PIT does. -->
              <excludedTestClasses>*LinearizabilityTest*</excludedTestClasses>
              <mutationThreshold>90</mutationThreshold>
              <timeoutConstant>1500</timeoutConstant>
              <outputFormats>HTML,CSV</outputFormats>
            </configuration>
            <executions>
              <execution>
                <phase>test-compile</phase>
                <goals>
                  <goal>mutationCoverage</goal>
                </goals>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>

    <!-- mvn -pl ratelimit-core -Pfuzz test-compile; an input that fails is saved in target. -->
    <profile>
      <id>fuzz</id>
      <properties>
        <fuzz.seconds>120</fuzz.seconds>
      </properties>
      <dependencies>
        <dependency>
          <groupId>com.code-intelligence</groupId>
          <artifactId>jazzer</artifactId>
          <version>0.30.0</version>
          <scope>test</scope>
        </dependency>
      </dependencies>
      <build>
        <plugins>
          <plugin>
            <groupId>org.codehaus.mojo</groupId>
            <artifactId>exec-maven-plugin</artifactId>
            <version>3.6.4</version>
            <executions>
              <execution>
                <id>fuzz</id>
                <phase>test-compile</phase>
                <goals>
                  <goal>exec</goal>
                </goals>
                <configuration>
                  <executable>${java.home}/bin/java</executable>
                  <workingDirectory>${project.build.directory}</workingDirectory>
                  <classpathScope>test</classpathScope>
                  <arguments>
                    <argument>-Xmx512m</argument>
                    <argument>-classpath</argument>
                    <classpath/>
                    <argument>com.code_intelligence.jazzer.Jazzer</argument>
                    <argument>--target_class=dev.ratelimit.LimitFuzzer</argument>
                    <argument>--instrumentation_includes=dev.ratelimit.**</argument>
                    <argument>-dict=${project.basedir}/src/test/resources/limits.dict</argument>
                    <argument>-max_len=1100</argument>
                    <argument>-timeout=10</argument>
                    <argument>-max_total_time=${fuzz.seconds}</argument>
                  </arguments>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
